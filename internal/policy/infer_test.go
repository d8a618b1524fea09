package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

type files = map[string]string

func TestInferReadsTheProjectsFiles(t *testing.T) {
	const pkg = `{"scripts": {"test": "jest"}}`
	const venv = "python3 -m venv .venv && .venv/bin/python -m pip install pytest"
	for _, c := range []struct {
		files files
		want  string
	}{
		{files{}, ""},
		{files{"go.mod": "", "Cargo.toml": "", "Makefile": "test:\n"}, "go mod download; go test ./...\ncargo fetch; cargo test"},
		{files{"package.json": "\ufeff" + pkg}, "npm install --no-package-lock; npm test"},
		{files{"package.json": pkg, "package-lock.json": ""}, "npm ci; npm test"},
		{files{"package.json": pkg, "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile; pnpm test"},
		{files{"package.json": pkg, "yarn.lock": ""}, "yarn install --frozen-lockfile; yarn test"},
		{files{"package.json": `{"packageManager": "yarn@4.1.0", "scripts": {"test": "x"}}`, "yarn.lock": "", "pnpm-lock.yaml": ""}, "yarn install --immutable; yarn test"},
		{files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}, ""},
		{files{"pyproject.toml": "[project.optional-dependencies]\ndev = ['x']", "uv.lock": ""}, "uv sync --frozen --extra dev && uv pip install pytest; uv run --no-sync python -m pytest"},
		{files{"pyproject.toml": "[project]\nname = 'x'"}, venv + " -e .; .venv/bin/python -m pytest"},
		{files{"pyproject.toml": "[project.optional-dependencies]\ntest = ['x']"}, venv + " -e '.[test]'; .venv/bin/python -m pytest"},
		{files{"requirements.txt": "pytest\n"}, venv + " -r requirements.txt; .venv/bin/python -m pytest"},
		{files{"requirements.txt": "mkdocs\n", "Makefile": "all:\r\nlint test: all\r\n"}, "; make test"},
		{files{"Makefile": ".PHONY: test\ntest := 1\nunit-test:\n"}, ""},
	} {
		fsys := fstest.MapFS{}
		for name, text := range c.files {
			fsys[name] = &fstest.MapFile{Data: []byte(text)}
		}
		var got []string
		for _, check := range Infer(fsys) {
			got = append(got, check.Setup+"; "+check.Command)
		}
		if strings.Join(got, "\n") != c.want {
			t.Errorf("%v: got %q, want %q", c.files, got, c.want)
		}
	}
}

func TestFoundNoTestsNeverHidesAFailureOrARealRun(t *testing.T) {
	for _, c := range []struct {
		kind   string
		exit   int
		output string
		want   bool
	}{
		{"go", 0, "?   \tx\t[no test files]\nok  \tx/a\t0.1s [no tests to run]\n", true},
		{"go", 0, "?   \tx\t[no test files]\nok  \tx/a\t(cached)\n", false},
		{"go", 1, "?   \tx\t[no test files]\nFAIL\tx/a [build failed]\n", false},
		{"node", 1, "\x1b[1mNo tests found, exiting with code 1\x1b[22m", true},
		{"node", 0, "ℹ tests 0\nℹ pass 0\n", true},
		{"node", 1, "No test files found\nTests  \x1b[31m2 failed\x1b[39m", false},
		{"cargo", 0, "running 0 tests\n", true},
		{"cargo", 0, "running 1 test\nrunning 0 tests\n", false},
		{"pytest", 5, "", true},
		{"pytest", 1, "no tests ran", false},
		{"make", 0, "", false},
	} {
		if got := (Check{Kind: c.kind}).FoundNoTests(c.exit, c.output); got != c.want {
			t.Errorf("%s, exit %d, %q: got %v", c.kind, c.exit, c.output, got)
		}
	}
}

func TestFoundNoTestsUnderstandsTheRealGoCommand(t *testing.T) {
	dir := t.TempDir()
	for _, step := range []struct {
		file, text string
		want       bool
	}{
		{"go.mod", "module example\n", true},
		{"a.go", "package a\n", true},
		{"a_test.go", "package a\nimport \"testing\"\nfunc TestA(*testing.T) {}\n", false},
	} {
		if err := os.WriteFile(filepath.Join(dir, step.file), []byte(step.text), 0o644); err != nil {
			t.Fatal(err)
		}
		check := Infer(os.DirFS(dir))[0]
		cmd := exec.CommandContext(t.Context(), "sh", "-c", check.Command)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		if got := check.FoundNoTests(cmd.ProcessState.ExitCode(), string(output)); got != step.want {
			t.Errorf("after adding %s: got %v for %q, %v", step.file, got, output, err)
		}
	}
}
