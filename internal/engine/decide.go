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
	s.Trouble, s.Setback = Trouble{}, ""
	s.Report.Description = cmp.Or(o.Description, s.Report.Description)
	if s.Round != nil {
		s.Round.answer(o.Replies)
	}
	switch {
	case status == spec.Blocked:
		question := cmp.Or(o.Reading.File.Spec.BlockingCondition, s.account(o), "The agent gave no reason.")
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
	s.Raise(Halt{Cause: PlanReady, Reason: "The plan waits for approval.", Words: o.Plan})
}

func (s *Story) afterWork(o Outcome) {
	found, role := o.Reading.File.Spec, s.Session.Role
	operator := o.Reading.Status == spec.AwaitingOperator
	switch {
	case !operator && o.Reading.Status != spec.Done:
		s.tryAgain(s.shortfall(o))
		return
	case role == Followup && !o.Moved && !s.Round.Merged && !s.Round.Has(Recheck) && operator == (len(s.Report.Actions) > 0):
		s.Round.Summary, s.Round.Unchanged = s.account(o), true
		s.Phase = Publish
		return
	case !operator && !o.Changed && s.Round == nil:
		s.tryAgain("The agent said it was done, but changed nothing.")
		return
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

// collect keeps what a finished session left for people.
func (s *Story) collect(o Outcome) {
	found := o.Reading.File.Spec
	s.Report.Deferred, s.Report.Actions = found.Deferred, nil
	if o.Reading.Status == spec.AwaitingOperator {
		s.Report.Actions = found.OperatorActions
		if len(found.OperatorActions) == 0 {
			s.Report.Actions = []string{"The agent left a step for a person without listing it. See its summary."}
		}
	}
}

func (s *Story) mark(status board.Status) {
	if s.Project.Row != "" {
		s.Mark = status
	}
}

// Marked records that the row was given its new status, and now has got.
func (s *Story) Marked(got board.Status) {
	s.Record(Entry{Kind: "board-advanced", Path: s.Project.Row, Status: string(got)})
	s.RowDone, s.Mark = got == board.Done, ""
}

// tryAgain spends an attempt on a session that did not finish its work.
func (s *Story) tryAgain(why string) {
	s.Used.Attempts++
	s.Setback = why
	if s.Used.Attempts >= s.Project.Policy.Limits.MaxDevAttempts {
		s.Raise(Halt{Cause: AttemptsSpent, Reason: fmt.Sprintf("No attempt is left after %d. %s", s.Used.Attempts, why), Words: s.Session.LastMessage})
	}
}

// shortfall says why a session's reading is not a success.
func (s *Story) shortfall(o Outcome) string {
	who := fmt.Sprintf("The last %s session", s.Session.Role)
	switch ending := s.Session.Ending; {
	case o.Reading.Status != "":
		return fmt.Sprintf("%s ended with the status %q.", who, o.Reading.Status)
	case ending == TimedOut:
		return who + " ran out of time."
	case ending == Stalled:
		return who + " stalled."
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

func (s *Story) afterReview(o Outcome) {
	rules, ending, status := s.Project.Policy, s.Session.Ending, o.Reading.Status
	s.Used.Cycles++
	killed := status == "" && (ending == TimedOut || ending == Stalled)
	rowLost := s.Project.Row != "" && !o.Row.Known()
	switch {
	case s.RowDone && o.Row.Before(board.Done):
		// Only the engine advances the row, and never backwards: the reviewer
		// is withholding sign-off, and more cycles cannot settle that.
		why := fmt.Sprintf("The reviewer moved story %s from done back to %s.", s.Project.Row, o.Row)
		s.Record(Entry{Kind: "review-verify-failed", Contradiction: true, Status: string(o.Row), Reason: why})
		if rules.Review.OnStatusContradiction == policy.Retry {
			s.reviewAgain(o, why)
			return
		}
		s.Raise(Halt{Cause: Contradiction, Reason: why, Words: s.account(o), Row: string(o.Row)})
	case killed && rules.Review.OnTimeout == policy.Defer:
		s.Raise(Halt{Cause: ReviewsSpent, Reason: s.shortfall(o)})
	case killed && rules.Review.OnTimeout == policy.SalvageIfDone && !rowLost && o.Changed &&
		(o.SpecStatus == spec.Done || o.SpecStatus == spec.InReview):
		s.Record(Entry{Kind: "review-timeout-salvage", Status: string(o.SpecStatus)})
		s.Report.CutShort, s.ReviewDue, s.Phase = true, false, Verify
	case rowLost:
		why := fmt.Sprintf("After the review, the board's row for %s is missing or has an unknown status.", s.Project.Row)
		s.Record(Entry{Kind: "review-verify-failed", Status: string(o.Row), Reason: why})
		s.reviewAgain(o, why)
	case status != spec.Done && status != spec.AwaitingOperator:
		s.reviewAgain(o, s.shortfall(o))
	case !o.Changed && status == spec.Done && s.Round == nil:
		const why = "The review undid the whole change."
		s.Raise(Halt{Cause: Question, Reason: why, Words: why + "\n\n" + s.account(o)})
	default:
		s.collect(o)
		s.Report.Review, s.Report.CutShort = s.account(o), false
		s.Report.Reviews++
		if o.Reading.File.Spec.FollowupRecommended && s.Used.Followups < rules.Limits.MaxFollowupReviews && s.cycleLeft() {
			s.Used.Followups++
			return
		}
		s.ReviewDue, s.Phase = false, Verify
	}
}

func (s *Story) cycleLeft() bool { return s.Used.Cycles < s.Project.Policy.Limits.MaxReviewCycles }

func (s *Story) reviewAgain(o Outcome, why string) {
	s.Setback = why
	if !s.cycleLeft() {
		s.Raise(Halt{Cause: ReviewsSpent, Reason: fmt.Sprintf("No review cycle is left after %d. %s", s.Used.Cycles, why), Words: s.account(o)})
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if runes := []rune(line); len(runes) > 300 {
		return string(slices.Concat(runes[:300], []rune("…")))
	}
	return strings.TrimSpace(line)
}
