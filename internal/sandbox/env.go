package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const fileMark = "storyloop-file:"

// File returns an entry for Command.Env that carries a whole file, for
// settings that tools take from no variable. The command finds the variable
// set to the path of a file with that content. A name such as
// "CARGO_HOME/config.toml" puts the file in the directory that the variable
// already names.
func File(name, content string) string { return name + "=" + fileMark + content }

// caches maps each tool's variable to its folder in the cache mount.
var caches = [][2]string{
	{"XDG_CACHE_HOME", "xdg"},
	{"GOCACHE", "go-build"},
	{"GOPATH", "go"},
	{"GOMODCACHE", "go/pkg/mod"},
	{"npm_config_cache", "npm"},
	{"COREPACK_HOME", "corepack"},
	{"YARN_CACHE_FOLDER", "yarn"},
	{"YARN_GLOBAL_FOLDER", "yarn-global"},
	{"PNPM_HOME", "pnpm"}, // pnpm keeps its store here; npm would warn of npm_config_store_dir
	{"BUN_INSTALL_CACHE_DIR", "bun"},
	{"PIP_CACHE_DIR", "pip"},
	{"UV_CACHE_DIR", "uv"},
	{"UV_PYTHON_INSTALL_DIR", "uv-python"},
	{"CARGO_HOME", "cargo"},
}

// environ returns the command's whole environment, one entry for each name.
func (s *Sandbox) environ(c Command, home, tmp string) []string {
	cache := filepath.Join(home, ".cache")
	if c.Cache.Host != "" {
		cache = s.Path(c.Cache)
	}
	env := []string{"PATH=" + strings.Join(s.view().path, ":"), "HOME=" + home, "LANG=C.UTF-8", "TMPDIR=" + tmp}
	for _, v := range caches {
		env = append(env, v[0]+"="+filepath.Join(cache, v[1]))
	}
	for _, entry := range slices.Concat(s.view().env, c.Env) {
		name, _, _ := strings.Cut(entry, "=")
		env = slices.DeleteFunc(env, func(e string) bool { return strings.HasPrefix(e, name+"=") })
		env = append(env, entry)
	}
	return env
}

// writeFiles turns the entries made by File into files, under dir by default.
// The supervisor calls it, so it has no more rights than the command.
func writeFiles(env []string, dir string) ([]string, error) {
	var out []string
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		content, ok := strings.CutPrefix(value, fileMark)
		if !ok {
			out = append(out, entry)
			continue
		}
		path := filepath.Join(dir, fmt.Sprint(i))
		if variable, rest, ok := strings.Cut(name, "/"); ok {
			path = filepath.Join(getenv(env, variable), rest)
		} else {
			out = append(out, name+"="+path)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
		_ = os.Remove(path) // an earlier command may have left a link or a pipe
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
