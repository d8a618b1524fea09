package main

import (
	"strings"
	"testing"
)

func TestABadConfigStopsStartUpNamingTheKey(t *testing.T) {
	var stdout, stderr strings.Builder
	env := []string{"STORYLOOP_DATA_DIR=" + t.TempDir(), "STORYLOOP_GITHUB_APP_ID=7"}
	if code := run(t.Context(), []string{"serve"}, env, &stdout, &stderr); code != 1 || !strings.Contains(stderr.String(), "github.private_key_file") {
		t.Errorf("got exit code %d and %q", code, stderr.String())
	}
}
