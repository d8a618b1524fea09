package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/storyloop/storyloop/internal/board"
	"github.com/storyloop/storyloop/internal/policy"
	"github.com/storyloop/storyloop/internal/spec"
)

// Prepared moves on from prepare.
func (s *Story) Prepared() {
	s.end("ready")
	s.Trouble, s.Work.MergeBase = Trouble{}, false
	s.Phase, s.Then = cmp.Or(s.Then, s.workPhase()), ""
	if len(s.Work.Conflicts) > 0 && s.Phase != Fix {
		s.Phase = s.workPhase()
	}
	if s.Phase == Review && !s.Project.Policy.Review.Enabled && s.Patch == "" {
		s.Phase = s.skipReview() // the policy changed while the story waited
	}
	if s.Phase == Followup {
		s.countRound()
	}
}

// workPhase is where the agent takes up guidance or repeats a failed try.
func (s *Story) workPhase() Phase {
	switch {
	case s.Round != nil:
		return Followup
	case (s.Project.Policy.Gates.Mode == policy.GatePlanApproval || s.Project.PlanFirst) && !s.PlanAccepted:
		return Plan
	default:
		return Dev
	}
}

// Outcome is all that the runner found after a session's last turn.
type Outcome struct {
	Reading     Reading
	SpecStatus  spec.Status  // the spec's frontmatter, result or not
	Plan        string       // the spec's text, after a plan session
	Changed     bool         // more than the spec and board differ from the baseline
	Moved       bool         // in a round, more than those differ from where it began
	Row         board.Status // the story's row; empty if it is missing
	Patch       string       // a patch that the session saved beside the spec
	Description string       // the pull request template, filled in
	Replies     map[string]string
}

// account is what the agent said of its session.
func (s *Story) account(o Outcome) string {
	if marker := o.Reading.File.Spec.Marker; marker != nil && o.Reading.Verdict == ByMarker && marker.Text != "" {
		return marker.Text
	}
	return s.Session.LastMessage
}

// question is a blocked agent's own words. BMAD's blocking condition is only
// a label, such as "intent gap", and the questions stand below it.
func (s *Story) question(o Outcome) string {
	found := o.Reading.File.Spec
	if found.BlockingCondition != "" && o.Reading.Verdict == ByMarker {
		return strings.TrimSpace(found.BlockingCondition + "\n\n" + found.Marker.Text)
	}
	return cmp.Or(found.BlockingCondition, s.account(o), "The agent gave no reason.")
}

// Finish ends the session and decides what follows it.
func (s *Story) Finish(o Outcome) {
	n, status := s.Session, o.Reading.Status
	defer func() { s.Session = nil }()
	verdict := string(status)
	if status == "" {
		verdict = string(n.Ending)
		if n.Ending == Exited {
			verdict = string(o.Reading.Verdict)
		}
	}
	s.Record(Entry{Kind: "session-end", Session: n.Number, Role: n.Role, Verdict: verdict})
	if status == "" && n.Ending == CutOff {
		// It runs again, uncharged.
		s.end("interrupted")
		if n.Fault != nil {
			s.Suffer(*n.Fault)
		}
		return
	}
	s.end(verdict)
	s.Trouble, s.Setback, s.Salvage = Trouble{}, "", ""
	s.Report.Description = cmp.Or(o.Description, s.Report.Description)
	if s.Round != nil {
		s.Round.answer(o.Replies)
	}
	switch {
	case status == spec.Blocked:
		question := s.question(o)
		s.Raise(Halt{Cause: Question, Reason: firstLine(question), Words: question, Patch: o.Patch})
	case n.Role == Plan:
		s.afterPlan(o)
	case n.Role == Review:
		s.afterReview(o)
	default:
		s.afterWork(o)
	}
}

// TooLarge ends a session whose work is past the limit for a checkpoint. The
// work stays in its checkout, for the agent to cut down.
func (s *Story) TooLarge(problem string) {
	s.Record(Entry{Kind: "session-end", Session: s.Session.Number, Role: s.Session.Role, Verdict: "too-large"})
	s.Session, s.Phase = nil, s.workPhase()
	s.Raise(Halt{Cause: Unpushable, Reason: "The work cannot be saved: " + problem + "."})
}

func (s *Story) afterPlan(o Outcome) {
	if o.Reading.Status != spec.ReadyForDev {
		s.tryAgain(s.shortfall(o))
		return
	}
	s.Raise(Halt{Cause: PlanReady, Reason: "The plan waits for approval.", Words: cmp.Or(o.Plan, s.account(o))})
}

func (s *Story) afterWork(o Outcome) {
	found, role := o.Reading.File.Spec, s.Session.Role
	operator := o.Reading.Status == spec.AwaitingOperator
	switch {
	case !operator && o.Reading.Status != spec.Done:
		s.tryAgain(s.shortfall(o))
		return
	case role == Followup && !o.Moved && !s.owesEvidence() && slices.Equal(o.actions(), s.Report.Actions):
		s.Round.Summary, s.Round.Unchanged = s.account(o), true
		s.Phase = Publish
		return
	case !operator && !o.Changed && s.Round == nil:
		s.tryAgain("The agent said it was done, but changed nothing.")
		return
	}
	if s.Round != nil {
		s.Round.Unchanged = false // it may have ended so once, and been sent back to work
	}
	s.Used.Attempts++
	s.PlanAccepted = true // a gate that the policy gains later is for later stories
	s.Work.Settled, s.Work.Conflicts = append(s.Work.Settled, s.Work.Conflicts...), nil
	if role == Followup {
		s.Round.Summary = s.account(o)
	} else if role == Dev || s.Report.Summary == "" {
		s.Report.Summary = s.account(o)
	}
	s.collect(o)
	review := s.Project.Policy.Review
	wanted := review.Trigger == policy.TriggerAlways || found.FollowupRecommended || s.ReviewDue || s.Used.Cycles > 0
	s.ReviewDue = review.Enabled && wanted && !operator
	s.Report.SignedOffBy = ""
	s.mark(board.Done)
	if operator {
		s.mark(board.AwaitingOperator)
	}
	s.Phase = Verify
}

// owesEvidence reports whether a round needs the checks or a review even if
// its agent changes nothing.
func (s *Story) owesEvidence() bool { return s.Round.Merged || s.Round.Has(Recheck) || s.ReviewDue }

// collect keeps what a finished session left for people.
func (s *Story) collect(o Outcome) {
	s.Report.Deferred, s.Report.Actions = o.Reading.File.Spec.Deferred, o.actions()
}

// actions are the steps that the session left for a person.
func (o Outcome) actions() []string {
	switch listed := o.Reading.File.Spec.OperatorActions; {
	case o.Reading.Status != spec.AwaitingOperator:
		return nil
	case len(listed) == 0:
		return []string{"The agent left a step for a person without listing it. See its summary."}
	default:
		return listed
	}
}

func (s *Story) mark(status board.Status) {
	if s.Project.Row != "" {
		s.Mark = status
	}
}

// Marked records that the row was given its new status, and now has got.
func (s *Story) Marked(got board.Status) {
	if s.Project.Row != "" {
		s.Record(Entry{Kind: "board-advanced", Path: s.Project.Row, Status: string(got)})
	}
	s.RowDone, s.Mark = got == board.Done, ""
}

// tryAgain spends an attempt on a session that did not finish its work.
func (s *Story) tryAgain(why string) {
	s.Used.Attempts++
	s.Setback = why
	if s.Used.Attempts >= s.Project.Policy.Limits.MaxDevAttempts {
		s.Raise(Halt{Cause: AttemptsSpent, Reason: why + " " + spent(s.Used.Attempts, "attempt"), Words: s.Session.LastMessage})
	}
}

// spent says that a budget of n has run out.
func spent(n int, what string) string {
	if n == 1 {
		return fmt.Sprintf("That was the only %s allowed.", what)
	}
	return fmt.Sprintf("That was the last of %d %ss.", n, what)
}

// shortfall says why a session's reading is not a success.
func (s *Story) shortfall(o Outcome) string {
	who := fmt.Sprintf("The %s session", s.Session.Role)
	switch ending := s.Session.Ending; {
	case o.Reading.Status != "":
		return fmt.Sprintf("%s ended with the status %q.", who, o.Reading.Status)
	case ending == TimedOut:
		return who + " ran out of time."
	case ending == Stalled:
		return who + " stalled."
	case ending == Crashed && s.Session.Exit != 0:
		return fmt.Sprintf("%s crashed with exit code %d.", who, s.Session.Exit)
	case ending == Crashed:
		return who + " crashed."
	case o.Reading.Verdict == Unmodified:
		return who + " left the spec untouched, so nothing shows that it ran."
	case o.Reading.Verdict == Ambiguous:
		return who + " left several finished specs."
	case o.SpecStatus != "":
		return fmt.Sprintf("%s left no result; the spec's status is %q.", who, o.SpecStatus)
	default:
		return who + " left no readable result."
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if runes := []rune(line); len(runes) > 300 {
		return string(slices.Concat(runes[:300], []rune("…")))
	}
	return strings.TrimSpace(line)
}
