package engine

import (
	"fmt"
	"slices"
	"time"
)

// Proof is one run of the checks on a clean checkout of one commit.
type Proof struct {
	Commit, Tree    string
	Setup, Commands []string
	Results         []CheckResult // up to the first failure
}

// CheckResult is how one command ended.
type CheckResult struct {
	Command  string
	Setup    bool
	Exit     int
	TimedOut bool
	Duration time.Duration
	Output   string // its tail
	Log      string // names the full output
}

// CannotRun reports whether the shell could not start the command.
func (r CheckResult) CannotRun() bool { return r.Exit == 126 || r.Exit == 127 }

// Failure returns the command that failed, or nil.
func (p *Proof) Failure() *CheckResult {
	if i := slices.IndexFunc(p.Results, func(r CheckResult) bool { return r.Exit != 0 }); i >= 0 {
		return &p.Results[i]
	}
	return nil
}

// Checked reports whether the latest proof, pass or fail, is about the work
// as it stands and the checks as they are now.
func (s *Story) Checked() bool {
	p := s.Proof
	return p != nil && p.Tree == s.Work.Tree &&
		slices.Equal(p.Setup, s.Project.Setup) && slices.Equal(p.Commands, s.Project.Commands)
}

// Proven reports whether the work as it stands has passed its checks.
func (s *Story) Proven() bool { return s.Checked() && s.Proof.Failure() == nil }

// RecordCommand journals a command's result.
func (s *Story) RecordCommand(kind, commit string, r CheckResult) {
	const kept = 2000
	output := []rune(r.Output)
	s.Record(Entry{
		Kind: kind, Command: r.Command, Exit: &r.Exit, Commit: commit,
		Output: string(output[max(len(output)-kept, 0):]), Log: r.Log,
	})
}

// Verified takes a new run of the checks and decides what follows.
func (s *Story) Verified(p Proof) {
	s.Proof, s.Trouble = &p, Trouble{}
	for _, r := range p.Results {
		s.RecordCommand("verify-command-result", p.Commit, r)
	}
	failure := p.Failure()
	if failure == nil {
		s.Passed()
		return
	}
	s.end("failed")
	why := fmt.Sprintf("%q exited with %d", failure.Command, failure.Exit)
	switch rules := s.Project.Policy; {
	case failure.CannotRun():
		s.Raise(Halt{Cause: Environment, Reason: "A check could not be run: " + why + ".", Evidence: failure.Output})
	case s.Used.Attempts >= rules.Limits.MaxDevAttempts:
		s.Raise(Halt{Cause: AttemptsSpent, Reason: fmt.Sprintf("The checks still fail after %d attempts: %s.", s.Used.Attempts, why), Evidence: failure.Output})
	case rules.Review.Enabled && !s.cycleLeft():
		s.Raise(Halt{Cause: AttemptsSpent, Reason: "The checks fail and no review cycle is left for a fix: " + why + ".", Evidence: failure.Output})
	default:
		s.Phase = Fix
	}
}

// Passed moves on from verify when the work is proven.
func (s *Story) Passed() {
	result := "passed"
	if len(s.Project.Commands) == 0 {
		result = "no checks"
	}
	s.end(result)
	s.Work.Settled, s.Phase = nil, Publish
	if s.Salvage != "" {
		s.Record(Entry{Kind: "review-timeout-salvage", Status: string(s.Salvage)})
		s.Salvage, s.ReviewDue, s.Report.CutShort = "", false, true
	}
	if s.ReviewDue = s.ReviewDue && s.Project.Policy.Review.Enabled; s.ReviewDue {
		s.Phase = Review
	}
}

// MayPublish is the last gate before a pull request. If the work changed
// since it was checked, as when a person's commit was merged in, it sends the
// story back and returns false.
func (s *Story) MayPublish() bool {
	switch {
	case len(s.Work.Conflicts) > 0:
		s.Phase = Fix
	case !s.Proven():
		s.Phase = Verify
	default:
		return true
	}
	s.end("branch moved")
	return false
}
