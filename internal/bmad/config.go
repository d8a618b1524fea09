package bmad

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

const (
	artifactsKey = "implementation_artifacts"
	planningKey  = "planning_artifacts"
	outputKey    = "output_folder"
	projectRoot  = "{project-root}"
)

// The TOML layers, each overriding those before it, and the older YAML files
// that fill their gaps.
var (
	tomlFiles = []string{"_bmad/config.toml", UserConfigPath, "_bmad/custom/config.toml", "_bmad/custom/config.user.toml"}
	yamlFiles = []string{"_bmad/bmm/config.yaml", "_bmad/core/config.yaml"}
)

var defaults = map[string]string{
	outputKey:                  "_bmad-output",
	artifactsKey:               "{output_folder}/implementation-artifacts",
	planningKey:                "{output_folder}/planning-artifacts",
	"user_name":                "storyloop",
	"communication_language":   "English",
	"document_output_language": "English",
	"user_skill_level":         "intermediate",
}

// config holds the keys of defaults, as a repository sets them.
type config struct {
	files  map[string]bool   // the config files that exist
	values map[string]string // from [core], [modules.bmm] and the YAML files
	source map[string]string // the file that each value came from
	team   map[string]bool   // set in any table of any layer but UserConfigPath
}

func readConfig(fsys fs.FS) (config, error) {
	c := config{map[string]bool{}, map[string]string{}, map[string]string{}, map[string]bool{}}
	for _, name := range slices.Concat(tomlFiles, yamlFiles) {
		data, found, err := read(fsys, name)
		if err != nil {
			return c, err
		}
		if !found {
			continue
		}
		c.files[name] = true
		data = bytes.TrimPrefix(data, []byte("\ufeff"))
		if path.Ext(name) == ".yaml" {
			c.fillGaps(name, data)
		} else if err := c.override(name, data); err != nil {
			return c, err
		}
	}
	return c, nil
}

func (c config) override(name string, data []byte) error {
	var layer map[string]any
	if err := toml.Unmarshal(data, &layer); err != nil {
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := at.Position()
			name = fmt.Sprintf("%s:%d", name, line)
		}
		return fmt.Errorf("reading %s: %w", name, err)
	}
	if name != UserConfigPath {
		c.noteTeamKeys(layer)
	}
	core, _ := layer["core"].(map[string]any)
	modules, _ := layer["modules"].(map[string]any)
	bmm, _ := modules["bmm"].(map[string]any)
	for _, table := range []map[string]any{core, bmm} {
		for key := range defaults {
			switch value := table[key].(type) {
			case nil:
			case string:
				c.values[key], c.source[key] = value, name
			default:
				return fmt.Errorf("reading %s: %s must be text in quotes", name, key)
			}
		}
	}
	return nil
}

func (c config) noteTeamKeys(table map[string]any) {
	for key, value := range table {
		if nested, ok := value.(map[string]any); ok {
			c.noteTeamKeys(nested)
		} else {
			c.team[key] = true
		}
	}
}

// fillGaps reads each line on its own, since people write unquoted paths that
// start with {project-root}, which is not valid YAML.
func (c config) fillGaps(name string, data []byte) {
	for line := range strings.Lines(string(data)) {
		key, raw, _ := strings.Cut(line, ":")
		if defaults[key] == "" || c.values[key] != "" {
			continue
		}
		var entry map[string]string
		if yaml.Unmarshal([]byte(line), &entry) != nil {
			raw, _, _ = strings.Cut(raw, " #")
			entry = map[string]string{key: strings.Trim(raw, " \t\r\n\"'")}
		}
		c.values[key], c.source[key] = entry[key], name
	}
}

func (c config) value(key string) string { return cmp.Or(c.values[key], defaults[key]) }

// folder resolves a path setting to one inside the repository.
func (c config) folder(key string) (string, error) {
	dir := strings.ReplaceAll(c.value(key), "{output_folder}", c.value(outputKey))
	dir = strings.ReplaceAll(strings.TrimSpace(dir), `\`, "/")
	// The output folder may itself start at the root, giving the root twice.
	for strings.HasPrefix(dir, projectRoot) {
		dir = strings.TrimLeft(dir[len(projectRoot):], "/")
	}
	dir = path.Clean(dir)
	first, _, _ := strings.Cut(dir, "/")
	source := cmp.Or(c.source[key], c.source[outputKey])
	switch {
	case strings.ContainsAny(dir, "{}"):
		return "", fmt.Errorf("reading %s: %s is %q, but only {project-root} and {output_folder} can be filled in", source, key, dir)
	case !fs.ValidPath(dir) || first == "~" || strings.EqualFold(first, ".git") || strings.ContainsAny(dir, ":\x00\r\n"):
		return "", fmt.Errorf("reading %s: %s is %q, which is outside the checkout; start it with {project-root}/", source, key, dir)
	}
	return dir, nil
}

// UserConfig returns a file for UserConfigPath with the values that the skill
// needs and the team's config lacks. It repeats none, since that would override
// the team's, and the skill refuses a key that two tables have.
func UserConfig(fsys fs.FS) []byte {
	c, _ := readConfig(fsys) // Load reports a config that cannot be read
	missing := func(keys ...string) map[string]string {
		table := map[string]string{}
		for _, key := range keys {
			if c.team[key] {
				continue
			}
			table[key] = c.value(key)
			if key != artifactsKey && key != planningKey {
				continue
			}
			if dir, err := c.folder(key); err == nil {
				table[key] = projectRoot + "/" + dir
			}
		}
		return table
	}
	var file struct {
		Core    map[string]string            `toml:"core"`
		Modules map[string]map[string]string `toml:"modules"`
	}
	file.Core = missing("user_name", "communication_language", "document_output_language")
	file.Modules = map[string]map[string]string{"bmm": missing("user_skill_level", planningKey, artifactsKey)}
	data, _ := toml.Marshal(file) // tables of strings always encode
	return data
}
