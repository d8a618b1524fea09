package engine

import (
	"fmt"
	"slices"
	"time"
)

// Cross is what crossing a change with its base showed: its tests on the old
// code, and the old tests and check definitions on its code.
type Cross struct {
	Key      string // the story's CrossKey
	New, Old Finding
	Suspects []Suspect // with Old, what the change did that can hide a failure
	Edited   []string  // with Old, the tests in which it only changed expectations
	Inline   []string  // source files whose own tests it changed
	Digest   string    // of the suspects' contents, which an approval is for
	Trials   []Trial
}

// Finding is the answer to one of the two questions.
type Finding struct {
	Outcome Outcome
	Failure *CheckResult
}

// Outcome is a kind of finding.
type Outcome string

// How tests fared on the other side's code.
const (
	NotDue      Outcome = "not-due"      // New: no code changed. Old: nothing of theirs did
	TestsPass   Outcome = "passed"       //
	TestsFail   Outcome = "failed"       // Old: for their expectations alone
	TestsNotRun Outcome = "not-run"      // setup failed, a program was missing, or time ran out
	NoNewTests  Outcome = "none"         // New
	Unbuilt     Outcome = "unbuilt"      // New: they do not compile or load
	FailsAnyway Outcome = "fails-anyway" // New: so does the base without them
	Weakened    Outcome = "weakened"     // Old: they fail, and a suspect hides that
	NoneFound   Outcome = "none-found"   // Old: the checks ran tests, and now run none
)

// Suspect is a file, and the end of a sentence about it.
type Suspect struct{ Path, Why string }

// Trial is a run of commands on a mix of the base and the change. It is kept
// for as long as its inputs stay the same.
type Trial struct {
	Key     string
	Failure *CheckResult
	Tested  []string // the commands that were seen to run tests
}

// CrossKey changes when the work must be crossed with its base again.
func (s *Story) CrossKey() string {
	return Digest(fmt.Sprintf("%s %s %q %q", s.Work.Tree, s.SetupKey(), s.Project.Commands, s.Project.Policy.Verify.TestPaths))
}

// Crossed returns the cross-check of the work as it stands, or nil.
func (s *Story) Crossed() *Cross {
	if s.Cross == nil || s.Cross.Key != s.CrossKey() {
		return nil
	}
	return s.Cross
}

func (s *Story) crosses() bool {
	return s.Project.Policy.Verify.CrossCheck && len(s.Project.Commands) > 0
}

func (s *Story) crossDue() bool { return s.crosses() && s.Crossed() == nil }

// PassedOnBase reports whether a check is known to pass without the change.
func (s *Story) PassedOnBase(command string) bool {
	return slices.Contains(s.Project.Probed, command) &&
		!slices.ContainsFunc(s.Project.KnownFailures(), func(r CheckResult) bool { return r.Command == command })
}

// CrossChecked is the cross-check of work that has passed its checks.
type CrossChecked struct{ Cross Cross }

func (c CrossChecked) apply(s *Story) {
	s.Cross, s.Trouble = &c.Cross, Trouble{}
	s.recordFinding(LogTestsOnBase, c.Cross.New)
	s.recordFinding(LogBaseTestsOnChange, c.Cross.Old)
	s.goTo(Verify)
}

func (s *Story) recordFinding(kind EntryKind, f Finding) {
	if f.Outcome == NotDue {
		return
	}
	e := Entry{Kind: kind, Verdict: string(TestsPass), Status: string(f.Outcome), Commit: s.Work.Head}
	if f.Outcome == NoNewTests || f.Outcome == TestsNotRun && kind == LogTestsOnBase {
		e.Verdict = string(NoNewTests)
	} else if f.Failure != nil {
		e.Verdict = string(TestsFail)
	}
	if f.Failure != nil {
		e.Command, e.Output, e.Log = f.Failure.Command, f.Failure.Output, f.Failure.Log
	}
	s.record(e)
}

// Waiver is a writer's leave to weaken tests or checks.
type Waiver struct {
	Shown   string // the Digest that was last pushed
	ShownAt time.Time
	Digest  string // the one that was approved
	By      string
}

// Weakens reports whether the checks pass only as the change has left them.
func (s *Story) Weakens() bool {
	return s.crosses() && s.Cross != nil && (s.Cross.Old.Outcome == Weakened || s.Cross.Old.Outcome == NoneFound)
}

// AwaitsWaiver reports whether that is so, and no writer has approved it.
func (s *Story) AwaitsWaiver() bool { return s.Weakens() && s.Report.Waiver.Digest != s.Cross.Digest }

// showWeakening notes when what needs approval first reached GitHub.
func (s *Story) showWeakening() {
	if w := &s.Report.Waiver; s.Weakens() && w.Shown != s.Cross.Digest {
		w.Shown, w.ShownAt = s.Cross.Digest, s.Now
	}
}

// mayWaive reports whether an approval written at a time can be of the draft as it is.
func (s *Story) mayWaive(at time.Time) bool {
	return s.State() == PROpen && notBefore(at, s.Report.Waiver.ShownAt)
}

// waive takes the approval, and begins a round to bring the pull request up to date.
func (s *Story) waive(by string) {
	s.Report.Waiver.Digest, s.Report.Waiver.By = s.Cross.Digest, by
	s.addFeedback(Feedback{Kind: Waived, By: by})
}
