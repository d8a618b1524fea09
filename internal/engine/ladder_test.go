package engine

import (
	"slices"
	"testing"

	"github.com/storyloop/storyloop/internal/spec"
)

// file is a spec with no marker. At launch its hash is "launch".
func file(status spec.Status, hash string) Candidate {
	return Candidate{Path: "spec.md", Print: Print{Hash: hash}, Spec: spec.Spec{Status: status}}
}

func withMarker(front, marker spec.Status) Candidate {
	c := file(front, "edited")
	c.Spec.Marker, c.Print.Marker = &spec.Marker{Status: marker}, "marker"
	return c
}

func at(path string, c Candidate) Candidate {
	c.Path, c.Fallback = path, spec.IsResultFile(path)
	return c
}

func TestTheLadder(t *testing.T) {
	t.Parallel()
	type files = []Candidate
	same, edited := files{file(spec.Done, "launch")}, files{file(spec.Done, "edited")}
	launch, seen := &Snapshot{Path: "spec.md", Hash: "launch", Status: spec.Done}, new(sighting(edited[0]))
	old := map[string]Print{"spec.md": {Hash: "old", Marker: "marker"}}
	for name, c := range map[string]struct {
		session Session // an exited review, unless it says otherwise
		files   files
		off     bool
		verdict Verdict
		status  spec.Status
	}{
		"a marker is the result":                    {files: files{withMarker(spec.Done, spec.Done)}, verdict: ByMarker, status: spec.Done},
		"a marker with no status takes frontmatter": {files: files{withMarker(spec.Done, "")}, verdict: ByMarker, status: spec.Done},
		"frontmatter outranks the marker":           {files: files{withMarker(spec.AwaitingOperator, spec.Done)}, verdict: ByMarker, status: spec.AwaitingOperator},
		"a blocked marker outranks frontmatter":     {files: files{withMarker(spec.Done, spec.Blocked)}, verdict: ByMarker, status: spec.Blocked},
		"blocked frontmatter is not lifted":         {files: files{withMarker(spec.Blocked, spec.Done)}, verdict: ByMarker, status: spec.Blocked},
		"a lagging status is lifted":                {files: files{withMarker(spec.InReview, spec.Done)}, verdict: ByMarker, status: spec.Done},
		"an unknown word is not lifted":             {files: files{withMarker("shipped", spec.Done)}, verdict: ByMarker, status: "shipped"},
		"a plan is not lifted":                      {session: Session{Role: Plan}, files: files{withMarker(spec.ReadyForDev, spec.Done)}, verdict: ByMarker, status: spec.ReadyForDev},
		"a result file is a result":                 {files: append(slices.Clone(same), at("bmad-build-auto-result-x.md", withMarker(spec.Blocked, ""))), verdict: ByMarker, status: spec.Blocked},
		"a marker from before the launch is none":   {session: Session{Before: old}, files: files{withMarker(spec.InProgress, spec.Done)}, verdict: NoArtifact},
		"notes under the heading are none":          {files: files{withMarker(spec.InProgress, "")}, verdict: NoArtifact},

		"no file":                             {verdict: NoArtifact},
		"a working status, despite a watch":   {session: Session{Transition: spec.InReview}, files: files{file(spec.InReview, "edited")}, verdict: NoArtifact},
		"ready-for-dev ends only a plan":      {session: Session{Role: Dev}, files: files{file(spec.ReadyForDev, "edited")}, verdict: NoArtifact},
		"an old spec beside one under way":    {session: Session{Before: old, Ending: Crashed}, files: files{edited[0], at("new.md", file(spec.Draft, "x"))}, verdict: NoArtifact},
		"several finished specs":              {session: Session{Ending: TimedOut}, files: files{edited[0], at("other.md", edited[0])}, verdict: Ambiguous},
		"the same bytes after a transition":   {session: Session{Launch: launch, Transition: spec.InReview}, files: same, verdict: ByFrontmatter, status: spec.Done},
		"the same bytes":                      {session: Session{Launch: launch}, files: same, verdict: Unmodified},
		"the same bytes after a kill":         {session: Session{Launch: launch, Ending: TimedOut}, files: same, verdict: Unmodified},
		"the same bytes with the nudge off":   {session: Session{Launch: launch}, files: same, off: true, verdict: Unmodified},
		"the same bytes, with no snapshot":    {files: same, verdict: Pending},
		"an edit and a stall":                 {session: Session{Launch: launch, Ending: Stalled}, files: edited, verdict: ByFrontmatter, status: spec.Done},
		"an edit with the nudge off":          {session: Session{Launch: launch}, files: edited, off: true, verdict: ByFrontmatter, status: spec.Done},
		"an edit with the nudge spent":        {session: Session{Launch: launch, Nudged: true}, files: edited, verdict: ByFrontmatter, status: spec.Done},
		"an edit, cut off":                    {session: Session{Launch: launch, Ending: CutOff}, files: edited, off: true, verdict: Pending},
		"an edit seen twice, cut off":         {session: Session{Launch: launch, Ending: CutOff, Sighting: seen}, files: edited, verdict: ByFrontmatter, status: spec.Done},
		"another edit than was seen, cut off": {session: Session{Launch: launch, Ending: CutOff, Sighting: seen}, files: files{file(spec.Done, "again")}, verdict: Pending},
		"an edit":                             {session: Session{Launch: launch}, files: edited, verdict: Pending},
	} {
		n := c.session
		if n.Role == "" {
			n.Role = Review
		}
		if n.Ending == "" {
			n.Ending = Exited
		}
		if got := n.Read(c.files, !c.off); got.Verdict != c.verdict || got.Status != c.status {
			t.Errorf("%s: got %s %q, want %s %q", name, got.Verdict, got.Status, c.verdict, c.status)
		}
	}
}

func TestTheTwoNudgesAreCountedApartAndNeverRefilled(t *testing.T) {
	t.Parallel()
	s := New(Issue{})
	s.Phase = Dev
	s.Launch(nil, nil)
	var nudges []Nudge
	for _, status := range []spec.Status{spec.InProgress, spec.Done, spec.InReview, spec.InProgress} {
		s.Session.Ending = Exited
		if s.Again(s.Session.Read([]Candidate{file(status, string(status))}, true)) {
			nudges = append(nudges, s.Session.Nudge)
		}
	}
	if want := []Nudge{StallNudge, ContractNudge, StallNudge}; !slices.Equal(nudges, want) || s.Session.Sighting != nil {
		t.Errorf("got %v and the sighting %v, want %v and none", nudges, s.Session.Sighting, want)
	}
}

func TestOnlyTheFirstWorkingStatusIsATransition(t *testing.T) {
	t.Parallel()
	s := New(Issue{})
	s.Phase = Fix
	s.Launch(&Snapshot{Status: spec.InProgress}, nil)
	for _, status := range []spec.Status{"", spec.InProgress, spec.Done, spec.InReview, spec.Draft} {
		s.Observe(status)
	}
	if s.Session.Transition != spec.InReview || len(s.Log) != 2 {
		t.Errorf("got %q and the journal %v", s.Session.Transition, s.Log)
	}
}

func TestLaunchStatus(t *testing.T) {
	t.Parallel()
	skill, repeated := Project{Skill: "bmad-build-auto"}, []Step{{Phase: Dev, Result: "timeout"}}
	for _, c := range []struct {
		story Story
		found spec.Spec
		want  spec.Status
	}{
		{Story{Phase: Review}, spec.Spec{Status: spec.Done}, spec.Done},
		{Story{Phase: Review}, spec.Spec{Status: spec.InProgress}, spec.InProgress},
		{Story{Phase: Review}, spec.Spec{Status: spec.Blocked}, spec.InReview},
		{Story{Phase: Plan}, spec.Spec{Status: spec.ReadyForDev}, spec.Draft},
		{Story{Phase: Fix}, spec.Spec{Status: spec.Done}, spec.InProgress},
		{Story{Phase: Followup}, spec.Spec{Status: spec.Done}, spec.InProgress},
		{Story{Phase: Dev}, spec.Spec{Status: spec.ReadyForDev}, spec.ReadyForDev},
		{Story{Phase: Dev, Steps: repeated}, spec.Spec{Status: spec.ReadyForDev}, spec.InProgress},
		{Story{Phase: Dev, Steps: repeated}, spec.Spec{Status: spec.Draft}, spec.Draft},
		{Story{Phase: Dev}, spec.Spec{Status: spec.Blocked}, spec.InProgress},
		{Story{Phase: Dev, Project: skill}, spec.Spec{Status: spec.Blocked}, spec.Draft},
		{Story{Phase: Dev, Project: skill}, spec.Spec{Status: spec.Blocked, Baseline: "abc1234"}, spec.InProgress},
	} {
		if got := c.story.LaunchStatus(c.found); got != c.want {
			t.Errorf("%s with the skill %q on %+v: got %s, want %s", c.story.Phase, c.story.Project.Skill, c.found, got, c.want)
		}
	}
}
