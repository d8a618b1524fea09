package spec

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
)

func TestEditsChangeNothingElse(t *testing.T) {
	status := func(b []byte) []byte { b, _ = SetStatus(b, InProgress); return b }
	baseline := func(b []byte) []byte { b, _ = SetBaseline(b, "116e082"); return b }
	mark := func(b []byte) []byte { return AppendMarker(b, Done, "Written by\nthe service.") }
	intent := func(b []byte) []byte { return AddIntent(b, "Answer", "Use CSV.\r\n\r\nNot XML.") }
	const marker = heading + "\nStatus: done\n\nWritten by the service.\n"
	const answer = "**Answer**\n\n> Use CSV.\n>\n> Not XML.\n"
	for _, c := range []struct {
		name       string
		edit       func([]byte) []byte
		text, want string
	}{
		{"status keeps quotes and comment", status, front("status:  'done' # a | b\nx: `y`") + "status: done", front("status:  'in-progress' # a | b\nx: `y`") + "status: done"},
		{"status fills an empty value", status, front("status: # later"), front("status: in-progress # later")},
		{"status replaces a value below", status, front("status: >-\n  done\n# note\nx: 1"), front("status: in-progress\n# note\nx: 1")},
		{"status adds its key", status, front("title: x"), front("title: x\nstatus: in-progress")},
		{"status adds frontmatter", status, "# T\n", front("status: in-progress") + "# T\n"},
		{"baseline is quoted", baseline, front("baseline_revision: NO_VCS"), front("baseline_revision: '116e082'")},
		{"baseline adds its key", baseline, front("status: done"), front("status: done\nbaseline_revision: '116e082'")},
		{"a follow-up is cleared", ClearFollowup, front("followup_review_recommended: true # x"), front("followup_review_recommended: false # x")},
		{"no follow-up to clear", ClearFollowup, front("status: done"), front("status: done")},
		{"strip removes all and leaves the rest", StripMarkers,
			"A\n" + heading + "Status: blocked\n## Verification\nB\n## Auto Run Result (retry)\n```\n## Code\n```\nC", "A\n## Verification\nB\n"},
		{"strip leaves a fence", StripMarkers, "```\n" + heading + "```\n", "```\n" + heading + "```\n"},
		{"append completes the last line", mark, "A\nB", "A\nB\n" + marker},
		{"append leaves a real marker", mark, heading + "Status: blocked", heading + "Status: blocked"},
		{"append follows a placeholder", mark, heading + "TBD\n", heading + "TBD\n" + marker},
		{"intent goes inside the contract", intent, "<intent-contract>\n## Intent\nA\n## Limits\nB\n</intent-contract>\n",
			"<intent-contract>\n## Intent\nA\n## Limits\nB\n\n" + answer + "\n</intent-contract>\n"},
		{"intent goes at the end of its section", intent, "## Intent\nA\n\n## Tasks\n", "## Intent\nA\n\n" + answer + "\n## Tasks\n"},
		{"intent gets a section", intent, "# T\n", "# T\n\n## Intent\n\n" + answer},
		{"intent that begins an earlier answer is new", intent, "## Intent\n" + answer + "> More.\n", "## Intent\n" + answer + "> More.\n\n" + answer},
	} {
		saved(t, c.name, func(t *testing.T, save func(string) []byte) {
			got := c.edit(save(c.text))
			if !bytes.Equal(got, save(c.want)) {
				t.Errorf("got  %q\nwant %q", got, save(c.want))
			}
			if again := c.edit(got); !bytes.Equal(again, got) {
				t.Errorf("a second edit gave %q", again)
			}
		})
	}
}

func TestAppendCompletesABareCR(t *testing.T) {
	if got := string(AppendMarker([]byte("A\r\nB\r"), Done, "")); got != "A\r\nB\r\n## Auto Run Result\r\n\r\nStatus: done\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestSettersRefuseWhatIsNotAValue(t *testing.T) {
	if _, err := SetStatus(nil, "done\nx: y"); err == nil {
		t.Error("SetStatus took an unknown word")
	}
	if _, err := SetBaseline(nil, "main"); err == nil {
		t.Error("SetBaseline took a branch name")
	}
}

// awkwardText is made of the lines that give a spec its structure.
var awkwardText = rapid.Custom(func(t *rapid.T) string {
	line := rapid.SampledFrom([]string{
		"", "text", "```", "````go", "~~~", "- ```", "---", "## Auto Run Result", "Status: blocked", "status: done", "## Intent",
		"# Title", "</intent-contract>", "<!--", "-->", "_To be filled in._", "\x00", "\xff", `"it's\`,
	})
	var b strings.Builder
	for range rapid.IntRange(0, 12).Draw(t, "lines") {
		b.WriteString(line.Draw(t, "line") + rapid.SampledFrom([]string{"\n", "\n", "\r\n", "\r", ""}).Draw(t, "ending"))
	}
	return b.String()
})

func mustParse(t *rapid.T, b []byte) Spec {
	s, err := Parse(b)
	if err != nil {
		t.Fatalf("%q: %v", b, err)
	}
	return s
}

func TestStripUndoesAppend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := StripMarkers([]byte(front("status: done") + printable(awkwardText.Draw(t, "body")) + "\n"))
		if bytes.HasSuffix(before, []byte("\r")) {
			before = append(before, '\n')
		}
		after := AppendMarker(before, Done, awkwardText.Draw(t, "note"))
		if s := mustParse(t, after); s.Marker == nil || s.Marker.Status != Done {
			t.Fatalf("no done marker in %q", after)
		}
		if got := StripMarkers(after); !bytes.Equal(got, before) {
			t.Fatalf("got %q, want %q", got, before)
		}
	})
}

func TestAddedIntentIsNeverStructure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := StripMarkers([]byte(front("title: T\nstatus: draft") + printable(awkwardText.Draw(t, "body"))))
		title, text := awkwardText.Draw(t, "heading"), awkwardText.Draw(t, "text")
		after := AddIntent(before, title, text)
		if got := mustParse(t, after); !reflect.DeepEqual(got, mustParse(t, before)) {
			t.Fatalf("%q reads as %+v", after, got)
		}
		tag := []byte("</intent-contract>")
		if bytes.Count(after, tag) != bytes.Count(before, tag) || !bytes.Equal(StripMarkers(after), after) {
			t.Fatalf("a tag or marker was formed in %q", after)
		}
		if again := AddIntent(after, title, text); !bytes.Equal(again, after) {
			t.Fatalf("added twice: %q", again)
		}
	})
}

func TestANewSpecReadsBackWhateverItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		title := "T " + awkwardText.Draw(t, "title") + rapid.String().Draw(t, "more")
		b := New(title, awkwardText.Draw(t, "intent"), "0123456", Draft)
		if got := mustParse(t, b); !reflect.DeepEqual(got, Spec{Status: Draft, Title: oneLine(title), Baseline: "0123456"}) {
			t.Fatalf("%q reads as %+v", b, got)
		}
		var keys map[string]yaml.Node
		frontmatter, _, _ := bytes.Cut(b, []byte("\n---\n"))
		if err := yaml.Unmarshal(frontmatter, &keys); err != nil || len(keys) != 5 || !bytes.Contains(b, []byte("\nstatus: draft\n")) {
			t.Fatalf("frontmatter %q: %v", frontmatter, err)
		}
	})
}
