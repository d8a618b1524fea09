package engine

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// withOpenPull is a story that has published its pull request and is idle.
func withOpenPull() *Story {
	s := New(Issue{Number: 1})
	s.Work, s.Proof = Work{Baseline: "base", Tip: "first", Head: "first", Tree: "tree"}, &Proof{Tree: "tree"}
	s.Published(Pull{Number: 2})
	return &s
}

func feedbackOf(kinds ...FeedbackKind) (items []Feedback) {
	for _, kind := range kinds {
		items = append(items, Feedback{Kind: kind, By: "someone"})
	}
	return items
}

func TestARoundRunsAnAgentAndCountsOnlyWhereItMust(t *testing.T) {
	for name, c := range map[string]struct {
		kinds     []FeedbackKind
		conflicts []string
		spent     int
		phase     Phase
		unasked   int
		question  string
	}{
		"a person's request resets the count":     {kinds: []FeedbackKind{Instruction}, spent: 3, phase: Followup},
		"red CI beside a review is not counted":   {kinds: []FeedbackKind{RedCI, Inline}, spent: 3, phase: Followup},
		"red CI is counted":                       {kinds: []FeedbackKind{RedCI}, spent: 2, phase: Followup, unasked: 3},
		"red CI past the limit asks":              {kinds: []FeedbackKind{RedCI}, spent: 3, phase: Followup, unasked: 3, question: "still red after 3 rounds"},
		"a conflict that code settles is free":    {kinds: []FeedbackKind{Conflict}, spent: 3, phase: Verify, unasked: 3},
		"a conflict for the agent is counted":     {kinds: []FeedbackKind{Conflict}, conflicts: []string{"a"}, phase: Followup, unasked: 1},
		"such a conflict past the limit asks":     {kinds: []FeedbackKind{Conflict}, conflicts: []string{"a"}, spent: 3, phase: Followup, unasked: 3, question: "conflicts with its base"},
		"running the checks again needs no agent": {kinds: []FeedbackKind{Recheck}, spent: 3, phase: Verify, unasked: 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := withOpenPull()
			s.Used = Used{Attempts: 3, Cycles: 3, Unasked: c.spent}
			s.Hear(feedbackOf(c.kinds...)...)
			s.Work.Conflicts = c.conflicts
			s.Prepared()
			if s.Phase != c.phase || s.Used != (Used{Unasked: c.unasked}) {
				t.Errorf("got %s having used %+v, want %s and only %d unasked rounds", s.Phase, s.Used, c.phase, c.unasked)
			}
			if (s.Halt != nil) != (c.question != "") || s.Halt != nil && !strings.Contains(s.Halt.Reason, c.question) {
				t.Errorf("got the halt %+v, want %q", s.Halt, c.question)
			}
			if rechecks := slices.Contains(c.kinds, Recheck); s.Checked() == rechecks {
				t.Errorf("the old proof counts: %v", s.Checked())
			}
		})
	}
}

func TestFeedbackJoinsARoundOnlyUntilAWorkerBeginsIt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Story)
		joins  bool
	}{
		"while it is queued":           {func(*Story) {}, true},
		"once a worker has it":         {func(s *Story) { s.Held = true }, false},
		"between two workers":          {func(s *Story) { s.Round.From = "first" }, false},
		"when a question is being put": {func(s *Story) { s.Raise(Halt{Cause: BadProject}) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := withOpenPull()
			s.Hear(feedbackOf(Recheck)...)
			c.change(s)
			s.Hear(feedbackOf(Instruction)...)
			if s.Round.Has(Instruction) != c.joins || (s.Then == Followup) != c.joins {
				t.Errorf("the round holds %+v and leads to %s", s.Round.Items, s.Then)
			}
			s.Halt = nil
			s.Published(s.Pull)
			if next := s.Round != nil && s.Round.Has(Instruction) && s.Round.Number == 2; next == c.joins {
				t.Errorf("the next round is %+v", s.Round)
			}
		})
	}
}

func TestARoundsCommitIsListedOnceItIsFinished(t *testing.T) {
	s := withOpenPull()
	s.Hear(feedbackOf(Inline)...)
	s.Work.Head = "second"
	s.Raise(Halt{Cause: Question, Reason: "Which?"})
	s.Pushed()
	s.Asked()
	if len(s.Report.Later) != 0 || !s.Superseded("first") || s.Superseded("second") {
		t.Fatalf("after a question's push, %v are listed and %v seen", s.Report.Later, s.Seen)
	}
	s.AnswerWith(feedbackOf(Inline)...)
	s.Round.Summary, s.Round.Unchanged = "Kept it.\n\nAs asked.", true
	s.Pushed()
	s.Pushed() // after a crash
	if want := []Revision{{"second", "Kept it."}}; !slices.Equal(s.Report.Later, want) || s.Round.AnswersOnly() {
		t.Errorf("got %v and answers only: %v, want %v", s.Report.Later, s.Round.AnswersOnly(), want)
	}
}

func TestARoundIsReportedUnlessItsThreadsSayItAll(t *testing.T) {
	for name, c := range map[string]struct {
		round Round
		want  bool
	}{
		"threads":             {Round{Items: feedbackOf(Inline), Pushed: true}, false},
		"threads and a merge": {Round{Items: feedbackOf(Inline, Conflict), Pushed: true, Merged: true}, true},
		"an instruction":      {Round{Items: feedbackOf(Instruction)}, true},
		"a passing re-run":    {Round{Items: feedbackOf(Recheck)}, false},
		"a re-run and a fix":  {Round{Items: feedbackOf(Recheck), Pushed: true}, true},
		"a conflict now gone": {Round{Items: feedbackOf(Conflict)}, false},
	} {
		if got := c.round.NeedsReport(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAnUnknownMergeableStateIsAskedAboutAFewTimes(t *testing.T) {
	s := withOpenPull()
	for range 2 {
		var pauses []time.Duration
		for range 8 {
			pauses = append(pauses, s.LookAgain(false)/time.Second)
		}
		if want := []time.Duration{1, 2, 4, 8, 16, 32, 0, 0}; !slices.Equal(pauses, want) || s.LookAgain(true) != 0 {
			t.Errorf("got pauses of %d seconds, want %d", pauses, want)
		}
	}
}

func TestARoundDoesNotEndWithAnswersWhileAReviewIsDue(t *testing.T) {
	r := newRig(nil)
	act := func(story, want string) {
		t.Helper()
		for word := range strings.FieldsSeq(story) {
			if err := r.do(word); err != nil {
				t.Fatal(err)
			}
		}
		if got := r.where(); got != want {
			t.Fatalf("after %q the story is at %q, want %q", story, got, want)
		}
	}
	act("operator pass", "pr-open [actions-left]")
	r.Hear(feedbackOf(Instruction)...)
	r.advance()
	act("empty pass", "review")
	act("blocked reply empty", "verify")
	act("pass", "review")
}

func TestAnEarlierCommitIsTakenForGitHubsLagOnlyForAWhile(t *testing.T) {
	s := withOpenPull()
	s.Begin()
	s.Work.Head = "second"
	s.Pushed()
	s.Published(s.Pull)
	if !s.Superseded("first") {
		t.Error("it is believed at once")
	}
	if s.Now = s.Now.Add(time.Hour); s.Superseded("first") {
		t.Error("it is not believed after an hour")
	}
}

func TestWritersWordsAreKeptInTheOrderThatTheyCame(t *testing.T) {
	s := New(Issue{Number: 1})
	s.Pull, s.Phase = Pull{Number: 2}, Done
	said := func() (texts string) {
		for _, note := range s.Said() {
			texts += note.Text + " "
		}
		return texts
	}
	s.Instruct(Note{ID: 7, On: 2, Text: "green"})
	s.Round.From = "begun"
	s.Hear(Feedback{Kind: Inline, Text: "red"}, Feedback{Kind: RedCI, Text: "log"})
	s.Remark(Note{Text: "blue"})
	if got := said(); got != "blue " {
		t.Errorf("in the first round: %q", got)
	}
	s.Published(s.Pull)
	if got := said(); got != "green blue " {
		t.Errorf("in the second round: %q", got)
	}
	s.StartOver()
	if got := said(); got != "green red blue " {
		t.Errorf("after a restart: %q", got)
	}
	if note := s.Issue.Notes[0]; note.ID != 7 || note.On != 2 {
		t.Errorf("an instruction must follow its comment's edits: %+v", note)
	}
}
