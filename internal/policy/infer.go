package policy

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Check is a test command inferred from a repository's files.
type Check struct {
	Command string `json:"command"`
	Setup   string `json:"setup,omitempty"` // fetches what Command needs; may be empty
	Kind    string `json:"kind"`            // go, node, cargo, pytest or make
}

var (
	goNoTests   = regexp.MustCompile(`\[no test files\]|\[no tests to run\]|matched no packages`)
	goRan       = regexp.MustCompile(`(?m)^ok\s.*[^\]\r\n]\r?$|^FAIL|^# `)
	cargoRan    = regexp.MustCompile(`running [1-9]|[1-9]\d* passed`)
	nodeNoTests = regexp.MustCompile(`(?im)no tests? (?:files )?found|^\S+ tests 0\r?$|^\s*0 passing`)
	nodeRan     = regexp.MustCompile(`[1-9]\d* (?:pass|fail)|(?m)^\S+ tests [1-9]`)
	colour      = regexp.MustCompile("\x1b\\[[0-9;]*m")
)

// FoundNoTests reports whether a run of the command shows that there is nothing
// to test, so that its exit code proves nothing either way.
func (c Check) FoundNoTests(exit int, output string) bool {
	output = colour.ReplaceAllString(output, "")
	switch c.Kind {
	case "go":
		return (exit == 0 || strings.Contains(output, "no packages to test")) && goNoTests.MatchString(output) && !goRan.MatchString(output)
	case "node":
		return nodeNoTests.MatchString(output) && !nodeRan.MatchString(output)
	case "cargo":
		return exit == 0 && strings.Contains(output, "running 0 tests") && !cargoRan.MatchString(output)
	case "pytest":
		return exit == 5
	}
	return false
}

// Infer returns the checks that the files at the top of a repository suggest.
// It only reads files by name, so fsys need not be able to list.
func Infer(fsys fs.FS) []Check {
	r := repository{fsys}
	checks := slices.Concat(r.goChecks(), r.nodeChecks(), r.cargoChecks(), r.pythonChecks())
	if len(checks) == 0 {
		return r.makeChecks()
	}
	return checks
}

type repository struct{ fsys fs.FS }

func (r repository) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := fs.ReadFile(r.fsys, name)
		return err == nil
	})
}

// read returns a file's text, which is empty if it cannot be read.
func (r repository) read(name string) string {
	data, _ := fs.ReadFile(r.fsys, name)
	return strings.TrimPrefix(string(data), "\ufeff")
}

func (r repository) goChecks() []Check {
	if !r.has("go.mod") {
		return nil
	}
	return []Check{{Kind: "go", Setup: "go mod download", Command: "go test ./..."}}
}

func (r repository) cargoChecks() []Check {
	if !r.has("Cargo.toml") {
		return nil
	}
	return []Check{{Kind: "cargo", Setup: "cargo fetch", Command: "cargo test"}}
}

func (r repository) nodeChecks() []Check {
	var manifest struct {
		Scripts        struct{ Test string }
		PackageManager string
	}
	if json.Unmarshal([]byte(r.read("package.json")), &manifest) != nil {
		return nil
	}
	if test := manifest.Scripts.Test; strings.TrimSpace(test) == "" || strings.Contains(test, "no test specified") {
		return nil
	}
	// A declared manager outranks a lock file left over from another.
	manager, version, _ := strings.Cut(manifest.PackageManager, "@")
	uses := func(name, lock string) bool { return (manager == "" || manager == name) && r.has(lock) }
	c := Check{Kind: "node", Setup: "npm install --no-package-lock", Command: "npm test"}
	switch {
	case uses("pnpm", "pnpm-lock.yaml"):
		c.Setup, c.Command = "pnpm install --frozen-lockfile", "pnpm test"
	case uses("yarn", "yarn.lock"):
		c.Setup, c.Command = "yarn install --frozen-lockfile", "yarn test"
		if r.has(".yarnrc.yml") || version != "" && !strings.HasPrefix(version, "1.") {
			c.Setup = "yarn install --immutable"
		}
	case manager == "pnpm" || manager == "yarn":
		c.Setup, c.Command = manager+" install", manager+" test"
	case r.has("package-lock.json", "npm-shrinkwrap.json"):
		c.Setup = "npm ci"
	}
	return []Check{c}
}

func (r repository) pythonChecks() []Check {
	var requirements string
	wantsPytest := r.has("pyproject.toml", "setup.py", "pytest.ini", "conftest.py")
	for _, name := range []string{"requirements.txt", "requirements-dev.txt", "requirements-test.txt"} {
		if text := r.read(name); text != "" {
			requirements += " -r " + name
			wantsPytest = wantsPytest || strings.Contains(text, "pytest")
		}
	}
	if !wantsPytest {
		return nil
	}
	var pyproject struct {
		Project struct {
			Name   string
			Extras map[string][]string `toml:"optional-dependencies"`
		}
		BuildSystem struct{ Requires []string } `toml:"build-system"`
	}
	_ = toml.Unmarshal([]byte(r.read("pyproject.toml")), &pyproject) // pytest itself reports a broken one
	extras := slices.DeleteFunc([]string{"test", "tests", "testing", "dev"}, func(name string) bool {
		return pyproject.Project.Extras[name] == nil
	})
	if r.has("uv.lock") {
		sync := strings.Join(append([]string{"uv sync --frozen"}, extras...), " --extra ")
		return []Check{{Kind: "pytest", Setup: sync + " && uv pip install pytest", Command: "uv run --no-sync python -m pytest"}}
	}
	setup := "python3 -m venv .venv && .venv/bin/python -m pip install pytest" + requirements
	if len(extras) > 0 {
		setup += " -e '.[" + strings.Join(extras, ",") + "]'"
	} else if pyproject.Project.Name != "" || pyproject.BuildSystem.Requires != nil || r.has("setup.py") {
		setup += " -e ."
	}
	return []Check{{Kind: "pytest", Setup: setup, Command: ".venv/bin/python -m pytest"}}
}

var testTarget = regexp.MustCompile(`(?m)^(?:[\w./-]+ +)*test(?: +[\w./-]+)* *::?(?:[^:=]|$)`)

func (r repository) makeChecks() []Check {
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if testTarget.MatchString(r.read(name)) {
			return []Check{{Kind: "make", Command: "make test"}}
		}
	}
	return nil
}
