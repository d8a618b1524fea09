package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/storyloop/storyloop/internal/board"
	"github.com/storyloop/storyloop/internal/policy"
	"github.com/storyloop/storyloop/internal/spec"
)

// rig stands in for the runner. It takes each step that needs no agent and no
// check itself, and leaves the others to the test.
type rig struct {
	Story
	row       board.Status
	trees     int
	pushed    bool     // a person's commit is on the branch, for publish to find
	published []string // the tree of each publication that pushed one
}

func newRig(change func(*policy.Policy)) *rig {
	r := &rig{Story: New(Issue{Number: 1})}
	r.Now = time.Unix(1e9, 0)
	r.Project.Row, r.Project.Commands = "1-2-greet", []string{"make test"}
	if change != nil {
		change(&r.Project.Policy)
	}
	r.advance()
	return r
}

func (r *rig) edit() {
	r.trees++
	r.Work.Tree = fmt.Sprint("tree-", r.trees)
}

func (r *rig) advance() {
	for r.Runnable() {
		switch {
		case r.Restarting:
			project := r.Project
			r.StartOver()
			r.Project, r.row = project, ""
		case r.Halt != nil:
			r.Asked()
		case r.Phase == Prepare:
			r.Begin()
			r.Prepared()
		case r.Patch != "":
			r.edit()
			r.Patch = ""
		case r.Mark != "":
			if r.row != r.Mark && !r.Mark.Before(r.row) {
				r.row = r.Mark
				r.edit()
			}
			r.Marked(r.row)
		case r.Phase == Verify && r.Proven():
			r.Passed()
		case r.Phase == Publish && r.Round != nil && r.Round.AnswersOnly():
			r.Published(Pull{Number: 2})
		case r.Phase == Publish:
			if r.pushed {
				r.pushed = false
				r.edit()
			}
			if r.MayPublish() {
				r.published = append(r.published, r.Work.Tree)
				r.Published(Pull{Number: 2})
			}
		default:
			r.Begin()
			return
		}
	}
}

// result is what a session leaves. The zero value changed code and left no result.
type result struct {
	status, spec        spec.Status // its result, and the spec's status if that differs
	ending              Ending
	row                 board.Status // empty leaves it alone
	recommend, noChange bool
	patch               string
	fault               *Fault
}

func (r *rig) session(x result) {
	r.Launch(nil, nil)
	r.Session.Ending, r.Session.Fault = cmp.Or(x.ending, Exited), x.fault
	r.row = cmp.Or(x.row, r.row)
	if !x.noChange {
		r.edit()
	}
	found := spec.Spec{Status: cmp.Or(x.spec, x.status), FollowupRecommended: x.recommend}
	r.Finish(Outcome{
		Reading:    Reading{Status: x.status, File: Candidate{Spec: found}},
		SpecStatus: found.Status, Changed: !x.noChange, Moved: !x.noChange, Row: r.row, Patch: x.patch,
	})
	r.advance()
}

func (r *rig) check(exit int) {
	r.Verified(Proof{Tree: r.Work.Tree, Commands: r.Project.Commands, Results: []CheckResult{{Command: "make test", Exit: exit}}})
	r.advance()
}

// do acts out one word of a test's story.
func (r *rig) do(word string) error {
	sessions := map[string]result{
		"done": {status: spec.Done}, "empty": {status: spec.Done, noChange: true}, "recommend": {status: spec.Done, recommend: true},
		"planned": {status: spec.ReadyForDev}, "shipped": {status: "shipped"}, "crash": {ending: Crashed}, "cut": {ending: CutOff},
		"operator": {status: spec.AwaitingOperator, noChange: true}, "blocked": {status: spec.Blocked}, "gap": {status: spec.Blocked, patch: "x.patch"},
		"hang": {ending: TimedOut, spec: spec.InReview}, "hang-early": {ending: Stalled, spec: spec.InProgress},
		"hang-back": {ending: TimedOut, spec: spec.InReview, row: board.Review}, "hang-odd": {ending: TimedOut, spec: spec.Done, row: "odd"},
		"back": {status: spec.Done, row: board.InProgress}, "blocked-back": {status: spec.Blocked, row: board.InProgress},
		"restore": {status: spec.Done, row: board.Done}, "no-key": {ending: CutOff, fault: &Fault{Kind: Lasting}},
	}
	x, isSession := sessions[word]
	exit, isCheck := map[string]int{"pass": 0, "fail": 1, "127": 127}[word]
	switch {
	case isSession && r.Runnable() && r.Phase != Verify:
		r.session(x)
	case isCheck && r.Runnable() && r.Phase == Verify:
		r.check(exit)
	case word == "reply" && r.Asking():
		r.Answer(Note{By: "maintainer"})
	case word == "instruct" && r.Asking():
		r.Answer(Note{By: "maintainer", Text: "/storyloop put the script back"})
	case word == "reviews-off":
		r.Project.Policy.Review.Enabled = false
	case !r.Obey(Command(word), "maintainer"):
		return fmt.Errorf("%q does not apply to a story that is %s in %s", word, r.State(), r.Phase)
	}
	r.advance()
	return nil
}

// where says in a few words where a story stands.
func (r *rig) where() string {
	switch {
	case r.Asking():
		return fmt.Sprint(r.State(), " ", r.Halt.Cause)
	case r.State() == PROpen:
		return fmt.Sprint("pr-open ", r.Caveats())
	case r.Runnable():
		return string(r.Phase)
	default:
		return string(r.State())
	}
}

func TestDecisions(t *testing.T) {
	t.Parallel()
	gate := func(p *policy.Policy) { p.Gates.Mode = policy.GatePlanApproval }
	salvage := func(p *policy.Policy) { p.Review.OnTimeout = policy.SalvageIfDone }
	oneCycle := func(p *policy.Policy) { p.Limits.MaxReviewCycles = 1 }
	retry := func(p *policy.Policy) { p.Review.OnStatusContradiction = policy.Retry }
	for name, c := range map[string]struct {
		policy      func(*policy.Policy)
		story, want string
	}{
		"a plan waits":                                 {gate, "planned", "escalated plan"},
		"a plan that says done is no plan":             {gate, "done done done", "deferred attempts"},
		"guidance after an approved plan goes to dev":  {gate, "planned approve blocked reply", "dev"},
		"no change spends attempts":                    {nil, "empty empty empty", "deferred attempts"},
		"an unknown word is no success":                {nil, "shipped", "dev"},
		"dev and fix share the attempts":               {nil, "crash done fail done fail", "deferred attempts"},
		"a reply refills them":                         {nil, "crash crash crash reply crash crash", "dev"},
		"a session that was cut off is free":           {nil, "cut cut cut cut done pass cut cut cut cut", "review"},
		"a refused key escalates":                      {nil, "done pass no-key", "escalated environment"},
		"a reply to that repeats the step":             {nil, "done pass no-key reply", "review"},
		"a missing command starts no fix":              {nil, "done 127 reply", "verify"},
		"an instruction has the agent mend it":         {nil, "done 127 instruct", "dev"},
		"no instruction mends a refused key":           {nil, "done pass no-key instruct", "review"},
		"awaiting-operator is checked, not reviewed":   {nil, "operator pass", "pr-open [actions-left]"},
		"a review's patch is checked":                  {nil, "done pass done", "verify"},
		"a fix after a review is reviewed":             {nil, "done pass done fail done pass", "review"},
		"no fix starts without a cycle for its review": {oneCycle, "done pass done fail", "deferred attempts"},
		"a follow-up needs a cycle":                    {oneCycle, "done pass recommend pass", "pr-open []"},
		"a review that undoes the change asks":         {nil, "done pass empty", "escalated question"},
		"a contradiction escalates at once":            {nil, "done pass back", "escalated contradiction"},
		"blocked comes before a contradiction":         {nil, "done pass blocked-back", "escalated question"},
		"a contradiction comes before a salvage":       {salvage, "done pass hang-back", "escalated contradiction"},
		"a contradiction that stands asks again":       {nil, "done pass back retry done", "escalated contradiction"},
		"a later review may withdraw it under retry":   {retry, "done pass back restore pass", "pr-open []"},
		"approve never skips the checks":               {nil, "done pass back approve", "verify"},
		"a salvage is a draft":                         {salvage, "done pass hang pass", "pr-open [review-cut-short]"},
		"a salvage that fails is fixed and reviewed":   {salvage, "done pass hang fail done pass done pass", "pr-open []"},
		"no salvage of a spec that is not done":        {salvage, "done pass hang-early", "review"},
		"no salvage with an unknown row":               {salvage, "done pass hang-odd", "review"},
		"no salvage after a crash":                     {salvage, "done pass crash", "review"},
		"a restored patch is always reviewed":          {nil, "reviews-off gap approve", "review"},
		"retry heeds a policy that turned reviews off": {oneCycle, "done pass crash reviews-off retry pass", "pr-open []"},
		"stop keeps the phase for retry":               {nil, "done pass stop retry", "review"},
		"restart forgets the work":                     {nil, "done pass back restart", "dev"},
	} {
		r := newRig(c.policy)
		for word := range strings.FieldsSeq(c.story) {
			if err := r.do(word); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if got := r.where(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		salvaged := slices.ContainsFunc(r.Log, func(e Entry) bool { return e.Kind == "review-timeout-salvage" })
		if salvaged != r.Report.CutShort {
			t.Errorf("%s: a salvage is journaled: %v, but published: %v", name, salvaged, r.Report.CutShort)
		}
	}
}

func TestAQuestionIsInTheAgentsOwnWords(t *testing.T) {
	t.Parallel()
	for want, reading := range map[string]Reading{
		"intent gap\n\nRed or green?": {Verdict: ByMarker, File: Candidate{Spec: spec.Spec{BlockingCondition: "intent gap", Marker: &spec.Marker{Text: "Red or green?"}}}},
		"From the marker.":            {Verdict: ByMarker, File: Candidate{Spec: spec.Spec{Marker: &spec.Marker{Text: "From the marker."}}}},
		"From the frontmatter.":       {Verdict: ByFrontmatter, File: Candidate{Spec: spec.Spec{BlockingCondition: "From the frontmatter."}}},
		"The last message.":           {Verdict: ByFrontmatter},
	} {
		r := newRig(nil)
		r.Launch(nil, nil)
		r.Session.LastMessage, reading.Status = "The last message.", spec.Blocked
		if r.Finish(Outcome{Reading: reading}); r.Halt.Words != want {
			t.Errorf("got %q, want %q", r.Halt.Words, want)
		}
	}
}
