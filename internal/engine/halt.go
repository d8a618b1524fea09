package engine

import (
	"cmp"
	"strings"
	"time"

	"github.com/storyloop/storyloop/internal/markdown"
)

// Cause is the kind of thing that made a story ask a person.
type Cause string

// Causes that escalate: more tries cannot help.
const (
	Question      Cause = "question"      // the agent is blocked
	PlanReady     Cause = "plan"          // a plan waits for approval
	Contradiction Cause = "contradiction" // the reviewer moved the board row back
	Protected     Cause = "protected"     // the change needs approval before it is pushed
	Unpushable    Cause = "unpushable"    // the change holds a secret or is too large
	RoundsSpent   Cause = "rounds"        // too many rounds that nobody asked for
	Environment   Cause = "environment"   // the machine, the provider or GitHub is at fault
	PushRefused   Cause = "push-refused"  // GitHub would not take the branch
	BadProject    Cause = "project"       // the policy, board or BMAD config is at fault
	BaseFails     Cause = "base-fails"    // setup or an inferred check fails before any change
)

// Causes that defer: a budget ran out.
const (
	AttemptsSpent Cause = "attempts"
	ReviewsSpent  Cause = "reviews"
	TokensSpent   Cause = "tokens"
)

// Defers reports whether the cause is a spent budget.
func (c Cause) Defers() bool { return c == AttemptsSpent || c == ReviewsSpent || c == TokensSpent }

// outsideTheWork reports whether the fault lies outside the change, so that
// a reply repeats the failed step instead of sending the agent back to work.
func (c Cause) outsideTheWork() bool {
	return c == Environment || c == PushRefused || c == BadProject || c == BaseFails || c == TokensSpent
}

// Halt is a question to a person. It is raised first and asked once the work
// has been pushed, so that the question can link to it.
type Halt struct {
	Cause    Cause
	Reason   string // one plain line
	Words    string // the agent's own Markdown
	Evidence string // output, an error or a diff
	Row      string // for a contradiction, the reviewer's status
	Patch    string // the patch that approve would restore
	Digest   string // the protected change that approve would release

	Number  int // counts the story's halts
	AskedAt time.Time
}

// question is what a reply answers. The next session starts with no memory, so
// it needs the agent's own words to make sense of "take the second option".
func (h *Halt) question() string {
	const most = 8 << 10
	switch words := markdown.Head(h.Words, most); h.Cause {
	case Question:
		return cmp.Or(words, h.Reason)
	case Contradiction:
		return strings.TrimSpace(h.Reason + "\n\n" + words)
	default:
		return h.Reason
	}
}

// Asking reports whether a question is out and the story waits for a reply.
func (s *Story) Asking() bool { return s.Halt != nil && !s.Halt.AskedAt.IsZero() }

// ChangeMayBeAtFault reports whether a halt that looks like the environment's
// may be the change's own doing, as when the agent deleted a check's script or
// wrote a file that GitHub refuses. Repeating the step would never clear that,
// so a reply that is an instruction goes to the agent.
func (s *Story) ChangeMayBeAtFault() bool {
	return s.Halt.Cause == PushRefused || s.Halt.Cause == Environment && s.Phase == Verify
}

// Raise halts the story in its current phase.
func (s *Story) Raise(h Halt) {
	s.Halts++
	h.Number = s.Halts
	s.Halt, s.Wait, s.Trouble = &h, nil, Trouble{}
	s.end("halted")
}

// Asked records that the halt's question is on its way to the issue.
func (s *Story) Asked() {
	s.Halt.AskedAt, s.Wait, s.Trouble = s.Now, nil, Trouble{}
	kind := Escalated
	if s.Halt.Cause.Defers() {
		kind = Deferred
	}
	s.Record(Entry{Kind: "story-" + string(kind), Verdict: string(s.Halt.Cause), Reason: s.Halt.Reason})
}
