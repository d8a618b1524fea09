package github

import (
	"bytes"
	"os"
	"testing"
)

func TestTheEmbeddedManifestIsAppYML(t *testing.T) {
	want, err := os.ReadFile("../../app.yml")
	if err != nil || !bytes.Equal(appYAML, want) {
		t.Fatalf("run `go generate ./internal/github` (%v)", err)
	}
}
