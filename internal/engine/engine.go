// Package engine is the story state machine. It does no I/O: the runner
// performs the step that a story asks for and reports what it saw, and the
// methods here decide what follows. The same story and report always give the
// same decision.
//
// A story moves through these phases:
//
//	prepare ─▶ [plan] ─▶ dev ─▶ verify ─▶ review ─▶ verify ─▶ publish ─▶ done
//	   ▲                         │ ▲                  │                   │
//	   │                         ▼ │                  │                   │
//	   │                         fix ◀────────────────┘                   │
//	   └───────── a round on the pull request: followup, not dev ◀────────┘
//
// In any phase it may be held, and it keeps its phase while it is:
//
//	Halt     a person must answer (escalated) or grant more (deferred)   halt.go, reply.go
//	Wait     a clock, another issue or GitHub access must come first     wait.go
//	Stopped  someone took the label off, closed it or said stop          reply.go
//
// ladder.go reads a session's result. decide.go, review.go and proof.go choose
// the phase that follows a session, a review and the checks. round.go turns
// feedback on the pull request into rounds.
package engine

// State is what a story looks like from outside. It is derived, never set.
type State string

// The states of a story.
const (
	Queued    State = "queued"
	Waiting   State = "waiting"
	Running   State = "running"
	Escalated State = "escalated"
	Deferred  State = "deferred"
	PROpen    State = "pr-open"
	Merged    State = "merged"
	Stopped   State = "stopped"
)

// States lists every state, those that need a person first.
func States() []State {
	return []State{Escalated, Deferred, Running, Queued, Waiting, PROpen, Stopped, Merged}
}

// NeedsPerson reports whether the story waits for a reply.
func (s State) NeedsPerson() bool { return s == Escalated || s == Deferred }

// Ended reports whether the story is over, unless someone labels it again.
func (s State) Ended() bool { return s == Merged || s == Stopped }

// Phase is the step that a story takes next. For the phases that run an
// agent it is also the session's role.
type Phase string

// The phases of a story.
const (
	Prepare  Phase = "prepare"
	Plan     Phase = "plan"
	Dev      Phase = "dev"
	Fix      Phase = "fix"
	Followup Phase = "followup"
	Verify   Phase = "verify"
	Review   Phase = "review"
	Publish  Phase = "publish"
	Done     Phase = "done"
)

// State derives the story's state; the first case that holds wins.
func (s *Story) State() State {
	switch {
	case s.Merged:
		return Merged
	case s.Stopped != "":
		return Stopped
	case s.Asking() && s.Halt.Cause.Defers():
		return Deferred
	case s.Asking():
		return Escalated
	case s.Wait != nil:
		return Waiting
	case s.Phase == Done && s.Halt == nil && !s.Restarting:
		return PROpen
	case s.Held:
		return Running
	default:
		return Queued
	}
}

// Runnable reports whether a worker has a step to take now.
func (s *Story) Runnable() bool {
	state := s.State()
	return state == Queued || state == Running
}

// Interrupted reports whether the step in progress should be killed.
func (s *Story) Interrupted() bool { return s.Merged || s.Stopped != "" || s.Restarting }

// Reason says in one line why the story is not moving, or is empty.
func (s *Story) Reason() string {
	switch state := s.State(); {
	case state == Stopped:
		return s.Stopped
	case state.NeedsPerson():
		return s.Halt.Reason
	case state == Waiting:
		return s.Wait.Reason
	default:
		return ""
	}
}
