package engine

import (
	"strings"

	"github.com/storyloop/storyloop/internal/board"
	"github.com/storyloop/storyloop/internal/markdown"
)

// Command is what may follow "/storyloop" in a writer's comment.
type Command string

// The commands.
const (
	Approve Command = "approve"
	Retry   Command = "retry"
	Restart Command = "restart"
	Stop    Command = "stop"
)

// Obey carries out a command. It returns false if the command does not apply
// to the story as it stands.
func (s *Story) Obey(command Command, by string) bool {
	switch {
	case s.Merged:
		return false
	case command == Stop:
		s.Stop("Stopped by " + by + ".")
	case command == Restart:
		s.Stopped = ""
		s.giveUpWork()
	case command == Retry && s.Asking():
		s.rearm(s.failedStep())
		s.Continue(by)
	case command == Retry && s.Stopped != "":
		s.Continue(by)
	case command == Retry && s.Wait != nil && s.Wait.Kind == ForClock:
		s.Wait = nil
	case command == Retry && s.State() == PROpen:
		s.Hear(Feedback{Kind: Recheck, By: by})
	case command == Approve && s.State().NeedsPerson() && s.approve(by):
	default:
		return false
	}
	s.Record(Entry{Kind: "command", Command: string(command), By: by})
	return true
}

func (s *Story) approve(by string) bool {
	switch h := s.Halt; {
	case h.Cause == PlanReady:
		s.PlanAccepted = true
		s.rearm(Dev)
	case h.Cause == Contradiction, h.Cause == ReviewsSpent:
		s.Report.SignedOffBy = by
		s.rearm(s.skipReview())
	case h.Cause == Question && h.Patch != "":
		// The skill halted inside a review of its own, which has yet to end
		// even if the policy asks for no other.
		s.Patch, s.ReviewDue = h.Patch, true
		s.mark(board.Done)
		s.rearm(Review)
	case h.Cause == Protected:
		s.Approved = h.Digest
		s.rearm(Publish)
	default:
		return false
	}
	return true
}

// PatchFailed reports that the patch which approve named no longer fits.
func (s *Story) PatchFailed(problem string) {
	s.Patch, s.Mark, s.Phase = "", "", s.workPhase()
	const why = "The saved patch no longer applies. Say how the open question should be settled, and the agent will do the work again."
	s.Raise(Halt{Cause: Question, Reason: why, Words: why, Evidence: problem})
}

// Answer takes a writer's reply to the question that is out.
func (s *Story) Answer(note Note) {
	note.Answers = s.Halt.question()
	s.Issue.Notes = append(s.Issue.Notes, note)
	s.Record(Entry{Kind: "reply-received", By: note.By})
	_, instructs := markdown.Command(note.Text)
	if s.Halt.Cause.outsideTheWork() && (!instructs || !s.ChangeMayBeAtFault()) {
		s.rearm(s.failedStep())
	} else {
		s.Mark = "" // the next finished session advances the row
		s.rearm(s.workPhase())
	}
}

// Remark keeps a writer's comment for the next session.
func (s *Story) Remark(note Note) {
	s.Issue.Notes = append(s.Issue.Notes, note)
	s.Record(Entry{Kind: "comment-noted", By: note.By})
}

// failedStep is the phase to take up after prepare has run again.
func (s *Story) failedStep() Phase {
	if s.Phase == Prepare {
		return s.Then
	}
	return s.Phase
}

// rearm ends the halt with fresh budgets. The story goes through prepare, for
// the base's current commit and policy, and then on to next.
func (s *Story) rearm(next Phase) {
	if s.Halt.Cause == BaseFails {
		s.Project.BaseAccepted = true
	}
	if s.Round != nil {
		s.Round.Counted = true
	}
	s.Halt, s.Wait = nil, nil
	s.Used = Used{TokensBefore: s.Spend.Tokens()}
	s.Phase, s.Then, s.Work.MergeBase = Prepare, next, true
}

// Stop holds the story until it is labelled again. The work is kept.
func (s *Story) Stop(reason string) {
	if s.Stopped == "" && !s.Merged {
		s.Stopped = reason
		s.Record(Entry{Kind: "story-stopped", Reason: reason})
	}
}

// Relabel takes a writer's new label on a story that exists. A question about
// the work still needs its answer; anything else that held the story is lifted.
func (s *Story) Relabel(by string) {
	switch {
	case s.Merged:
		s.Merged = false
		s.giveUpWork()
	case s.Asking() && s.Halt.Cause.outsideTheWork():
		s.rearm(s.failedStep())
	}
	s.Continue(by)
}

// Continue takes up a stopped story where it left off.
func (s *Story) Continue(by string) {
	if s.Stopped == "" {
		return
	}
	s.Stopped = ""
	s.Record(Entry{Kind: "story-continued", By: by})
	if s.Pull.Closed {
		s.Pull = Pull{}
		if s.Phase == Done {
			s.Phase, s.Then = Prepare, Publish
		}
	}
	s.nextRound()
}

// giveUpWork has the story's next worker call StartOver.
func (s *Story) giveUpWork() { s.Restarting, s.Halt, s.Wait, s.Pull = true, nil, nil, Pull{} }

// Expire records that a stopped story's work is no longer kept.
func (s *Story) Expire() {
	s.giveUpWork()
	s.Record(Entry{Kind: "work-expired"})
}

// StartOver acts on a restart: only the issue, the history and the spend stay.
func (s *Story) StartOver() {
	s.end("interrupted")
	for i := range s.Issue.Notes {
		s.Issue.Notes[i].Round = 0 // no round has dealt with it in the new work
	}
	fresh := New(s.Issue)
	fresh.Sessions, fresh.Halts, fresh.Rounds, fresh.Restarts = s.Sessions, s.Halts, s.Rounds, s.Restarts+1
	fresh.Steps, fresh.Seen, fresh.Held, fresh.Stopped = s.Steps, s.Seen, s.Held, s.Stopped
	fresh.Now, fresh.Spend, fresh.Log = s.Now, s.Spend, s.Log
	fresh.Used.TokensBefore = s.Spend.Tokens()
	*s = fresh
	s.Record(Entry{Kind: "story-restarted", Path: s.Branch()})
}

// ParseCommand reads what follows "/storyloop" as a command, if it is nothing
// more than one: "stop using the old API" is an instruction.
func ParseCommand(line string) (Command, bool) {
	command := Command(strings.ToLower(strings.TrimRight(line, ".! ")))
	return command, command == Approve || command == Retry || command == Restart || command == Stop
}
