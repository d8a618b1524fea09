package engine

import (
	"cmp"
	"fmt"

	"github.com/storyloop/storyloop/internal/board"
	"github.com/storyloop/storyloop/internal/policy"
	"github.com/storyloop/storyloop/internal/spec"
)

// afterReview decides what follows a review that was not blocked. The first
// case that holds wins, so a contradiction comes before any way to publish.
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
		s.Salvage, s.Phase = o.SpecStatus, Verify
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
		s.Report.Review, s.Report.ReviewedTree, s.Report.CutShort = s.account(o), s.Work.Tree, false
		// A restored patch has had no finished dev session to describe it.
		s.Report.Summary = cmp.Or(s.Report.Summary, s.Report.Review)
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
		s.Raise(Halt{Cause: ReviewsSpent, Reason: why + " " + spent(s.Used.Cycles, "review cycle"), Words: s.account(o)})
	}
}

// skipReview goes to the checks as if a review had passed the work.
func (s *Story) skipReview() Phase {
	s.ReviewDue, s.Report.CutShort = false, false
	if s.Project.Row != "" || s.Report.SignedOffBy != "" {
		s.Mark = board.Done // a sign-off also sets the spec to done, row or no row
	}
	return Verify
}
