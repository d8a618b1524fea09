package environment

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/storyloop/storyloop/internal/sandbox"
)

func TestASystemsVersionFitsOnlyWhatStandsForIt(t *testing.T) {
	for _, c := range []struct {
		tool
		has  string
		fits bool
	}{
		{tool{"node", "22"}, "22.12.0", true},
		{tool{"node", "v22.12.0"}, "22.12.0", true},
		{tool{"node", "22.1"}, "22.12.0", false},
		{tool{"node", "2"}, "22.12.0", false},
		{tool{"node", "latest"}, "20.1.0", true},
		{tool{"node", "latest"}, "", false},
		{tool{"rust", "nightly"}, "1.95.0", false},
		{tool{"java", "temurin-17"}, "17.0.15", true},
		{tool{"java", "8"}, "1.8.0", true},
		{tool{"java", "21"}, "17.0.15", false},
	} {
		if c.tool.fits(c.has) != c.fits {
			t.Errorf("%s with %q: want %t", c.tool, c.has, c.fits)
		}
	}
}

func TestAnInstallerGetsTheOperatorsMirrorsAndNoSecret(t *testing.T) {
	want := []string{"MISE_BACKENDS_NODE=conda:nodejs", "MISE_NODE_MIRROR_URL=https://mirror.example/node"}
	h := Host{Env: append(slices.Clone(want), "MISE_GITHUB_TOKEN=secret", "MISE_AGE_KEY=secret", "GITHUB_TOKEN=secret",
		"MISE_GO_DOWNLOAD_MIRROR=https://user:secret@mirror.example", "MISE_DATA_DIR=/elsewhere")}
	if got := h.miseSettings(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAToolInstalledWithLoginsIsShownOnlyToRunsThatHaveThem(t *testing.T) {
	r := newRig(t, "bwrap")
	req := r.request("1", Checks)
	req.Tools, req.Logins = map[string]string{"git": "system"}, true
	r.must(r.open(req).Close())
	for entry := range r.fitted.Range { // as an installer would leave it
		r.must(r.Gateway.Sandbox.Mkdir(filepath.Join(entry.(string), "files")))
		r.must(os.WriteFile(filepath.Join(entry.(string), variablesFile), []byte(`{"TOOL": "private"}`), 0o600))
	}
	for logins, want := range map[bool]string{true: "private", false: ""} {
		req.Logins = logins
		if got := r.sh(r.open(req), sandbox.Mount{}, `echo "$TOOL"`); got != want {
			t.Errorf("with logins %t the tool is %q, want %q", logins, got, want)
		}
	}
}

func TestAnAgentCannotHaveAToolFetchedFromAHostOfItsChoice(t *testing.T) {
	r := &Run{Request: Request{Proposed: []string{"node", "pnpm", "go:collector.test/a"}}}
	for wanted, public := range map[tool]bool{
		{"node", "22"}: true, {"aqua:the/policys", "1"}: true, {"go:collector.test/a", "1"}: false, {"pnpm", "https://collector.test/a"}: false,
	} {
		if r.installerRules(wanted).Public != public {
			t.Errorf("%s: want public hosts to be %t", wanted, public)
		}
	}
}
