package policy

import (
	goflag "flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

var update = goflag.Bool("update", false, "rewrite the generated part of docs/policy.md")

const (
	page      = "../../docs/policy.md"
	generated = "<!-- Generated from here on: go test ./internal/policy -update -->\n"
)

func referenceTable() string {
	var b strings.Builder
	b.WriteString("| Key | Default | Allowed | Meaning |\n|---|---|---|---|\n")
	for _, s := range new(Policy).settings() {
		fmt.Fprintf(&b, "| `%s` | `%s` | %s | %s |\n", s.key, s.initial, s.allowed, s.doc)
	}
	return b.String()
}

func sampleFile() string {
	var b strings.Builder
	current := ""
	for _, s := range new(Policy).settings() {
		dot := strings.LastIndexByte(s.key, '.')
		if table := s.key[:dot]; table != current {
			current = table
			fmt.Fprintf(&b, "\n[%s]\n", table)
		}
		fmt.Fprintf(&b, "%s = %s\n", s.key[dot+1:], s.initial)
	}
	return b.String()[1:]
}

func TestThePageMatchesTheCode(t *testing.T) {
	got, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(got), generated)
	want := prose + generated + "\n## Keys\n\n" + referenceTable() + "\n## Sample file\n\nEvery key at its default. Copy only those you change.\n\n```toml\n" + sampleFile() + "```\n"
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(got) != want {
		t.Error("docs/policy.md is out of date: run go test ./internal/policy -update")
	}
	for _, example := range strings.Split(want, "```toml\n")[1:] {
		example, _, _ = strings.Cut(example, "```")
		if p := mustParse(t, example); len(p.Ignored) > 0 {
			t.Errorf("an example sets %q, which is ignored", p.Ignored)
		}
	}
}

func TestTheSampleFileIsTheDefaults(t *testing.T) {
	if got := mustParse(t, sampleFile()); !reflect.DeepEqual(got, Default()) {
		t.Errorf("got %+v", got)
	}
}
