package engine

import (
	"fmt"
	"strings"
	"time"
)

// Synced is one reading of an issue and its pull request. Whatever the story
// has seen before is passed over, so it does not matter how often, how late or
// in what order webhooks come.
type Synced struct {
	Words       int         // the story's, before the reading
	Ended       *StopReason // why the story must stop; then only comments and Pull are read
	Title, Body string
	Label       *Label // the latest, if the story has not seen it
	EditedLater bool   // by an outsider, since the story's label
	Blockers    *Blockers
	Related     []Related
	Divided     bool      // it has sub-issues
	Brief       *Brief    // with a Label, if it is one of an epic's stories
	Tally       *Tally    // if it is an epic that is Following
	Listed      []int     // the issue and pull request whose comments were read
	Comments    []Comment // people's
	Posted      map[Key]Comment
	People      map[string]bool // those of the names that texts open with which are people's, in lower case
	App         string          // its slug
	Pull        *PullState
}

// Label is the label being put on the issue.
type Label struct {
	ID       int64
	By       string
	At       time.Time
	Writer   bool       // By has write access, or is a bot that the policy names
	Comment  int64      // By's, if the App put the label on for it
	Pull     *TheirPull // if the label is on one
	Edited   bool       // an outsider has changed the text since
	Outsider bool       // the issue's author has no write access
}

// Refusal returns the comment that says why the label starts nothing, or nil
// if it starts the story.
func (l Label) Refusal(issue int) *Effect {
	switch {
	case !l.Writer:
		return &Effect{Kind: NotAWriter, Key: notAWriterKey(issue, l.By), On: issue, Text: l.By}
	case l.Pull != nil && l.Pull.OffLimits != "":
		return &Effect{Kind: NotAdopted, Key: notAdoptedKey(issue), On: issue, Text: string(l.Pull.OffLimits)}
	case l.Edited:
		return &Effect{Kind: EditedAfterLabel, Key: editedKey(issue, l.ID), On: issue}
	default:
		return nil
	}
}

// It takes things in the order in which they happened.
func (y Synced) apply(s *Story) {
	s.release(ForAccess)
	adopting := y.adopt(s)
	// A reading that another has overtaken would undo newer edits.
	current, ours := y.Words == s.Words, y.Pull != nil && y.Pull.Number == s.Pull.Number
	var reviews []heard
	if ours {
		reviews = y.reviews(s) // before a merge, or a comment that answers the question
	}
	if current {
		y.reviseNotes(s)
	} else {
		s.emit(Effect{Kind: SyncAgain})
	}
	if ours {
		if s.Pull.Base, s.Pull.Closed = y.Pull.Base, false; !y.Pull.Open {
			PullEnded{Merged: y.Pull.Merged}.apply(s)
		}
	}
	labelled := y.Ended == nil && y.takeLabel(s)
	switch {
	case y.Ended != nil:
		y.Ended.apply(s)
	case labelled, !current:
	case y.EditedLater:
		s.Issue.EditLeftOut = true
		s.record(Entry{Kind: LogEditLeftOut})
	case !s.Issue.EditLeftOut:
		s.setText(y.Title, y.Body)
	}
	if adopting {
		s.Issue.Heard = Heard{} // a description asks for nothing
	}
	if y.Ended == nil {
		s.Issue.Divided = y.Divided
	}
	if labelled && y.Brief != nil && s.Issue.Epic.Number == 0 { // later ones come from the epic, in order
		y.Brief.apply(s)
	}
	y.takeRelated(s)
	y.takeBlockers(s)
	y.takeComments(s, never, true)
	y.takeTally(s) // after an approval, which is of what was asked
	if ours {
		y.takeFeedback(s, reviews)
	}
	if labelled && s.State() == PROpen && s.Unread() > 0 {
		s.addFeedback(Feedback{Kind: Remarks})
	}
	if status := StatusKey(s.Issue.Number); y.Ended == nil && y.Posted[status].ID == 0 {
		s.emit(Effect{Kind: RepostStatus, Key: status})
	}
}

// takeLabel reports whether a new label vouches for the text.
func (y Synced) takeLabel(s *Story) bool {
	label := y.Label
	if label == nil || !s.markSeen(LabelKey(label.ID)) {
		return false
	}
	if refusal := label.Refusal(s.Issue.Number); refusal != nil {
		s.emit(*refusal)
		return false
	}
	// Commands given while there was no story, or one that had ended, have lapsed.
	y.takeComments(s, label.At, !s.Issue.LabelledAt.IsZero() && !s.State().Ended())
	s.setText(y.Title, y.Body)
	s.Issue.Outsider, s.Issue.LabelledAt, s.Issue.EditLeftOut = label.Outsider, label.At, false
	s.Issue.LabelledBy = label.By
	s.record(Entry{Kind: LogLabelled, By: label.By})
	if s.State() == Merged {
		s.startOver()
	}
	stopped := s.State() == Stopped
	if s.resume(label.By); stopped {
		s.reopen(label.At)
	}
	y.takeStart(s)
	return true
}

// Blockers is what stands before a story's start.
type Blockers struct {
	Names   []string // the open issues that must close first
	Dropped []string // those that were closed as not planned, and its epic's that are gone
	Awaited []string // the stories before it whose loss its epic would ask about
	Doubts  []string // what else speaks against beginning at all
	Cycle   []string // from the issue back to itself, if it blocks itself
}

// Blockable reports whether blockers still count. People often label first and
// link afterwards, so they do until a worker takes the story. They do for a stopped
// one too, or its epic could continue it out of turn.
func (s *Story) Blockable() bool {
	return s.waitsFor(ForIssue) || *s.ownHold() == nil && !s.working() && s.Work.Baseline == "" && !s.Adopted()
}

func (y Synced) takeBlockers(s *Story) {
	switch b := y.Blockers; {
	case b == nil || !s.Blockable():
	case len(b.Names) == 0:
		s.weighDropped(b)
	case len(b.Cycle) == 0:
		verb := "that is"
		if len(b.Names) > 1 {
			verb = "they are"
		}
		s.wait(ForIssue, fmt.Sprintf("It is blocked by %s, and starts when %s closed.", strings.Join(b.Names, ", "), verb), never)
	default:
		chain := b.Cycle[0] + " is blocked by " + strings.Join(b.Cycle[1:], ", which is blocked by ") + "."
		s.wait(ForIssue, "Its dependencies form a cycle: "+chain, never)
		(*s.ownHold()).Cycle = true
		s.emit(Effect{Kind: ReportCycle, Key: s.cycleKey(chain), On: s.Issue.Number, Text: chain})
	}
}
