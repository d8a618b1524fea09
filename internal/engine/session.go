package engine

import (
	"slices"
	"time"

	"github.com/storyloop/storyloop/internal/spec"
)

// Session is one agent conversation. It is stored with the story, so what it
// saw survives a restart, and it is dropped when the session ends, so nothing
// in it vouches for a later one.
type Session struct {
	Number int
	Role   Phase
	Turn   int
	Resume string        // the CLI's id for the conversation
	Ran    time.Duration // over all its turns

	Launch     *Snapshot        // the spec at launch, if known and readable
	Before     map[string]Print // the artifacts folder at launch
	Transition spec.Status      // the first working status seen in this session
	Sighting   *Snapshot        // a terminal status with no marker, at the last turn's end

	Nudge       Nudge // what the current turn asks for
	Nudged      bool  // the contract nudge is spent
	StallNudges int

	Ending      Ending // how the current turn ended; empty while it runs
	Exit        int
	LastMessage string
	Fault       *Fault
}

// Snapshot identifies the state of a spec.
type Snapshot struct {
	Path     string
	Hash     string
	Status   spec.Status
	Modified time.Time // for the record only: it proves nothing
}

// Print tells whether a file, and its marker, changed since launch.
type Print struct{ Hash, Marker string }

// Nudge is the reason for a further turn.
type Nudge string

// The nudges.
const (
	ContractNudge Nudge = "contract" // the status is final but the marker is missing
	StallNudge    Nudge = "stall"    // the agent stopped early
)

// Ending is how a turn ended.
type Ending string

// The ways a turn ends.
const (
	Exited   Ending = "exited"
	Crashed  Ending = "crashed"
	TimedOut Ending = "timeout"
	Stalled  Ending = "stalled"
	CutOff   Ending = "cut-off" // by the service or the provider, through no fault of the agent
)

// LaunchStatus gives the status that the spec must have when the next session starts.
func (s *Story) LaunchStatus(found spec.Spec) spec.Status {
	current := found.Status
	first := !slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Phase == Dev && step.Result != "" })
	switch role := s.Phase; {
	case role == Review && current == spec.Blocked:
		// Only a reply leads from blocked to a review, and it lifts the block.
		return spec.InReview
	case role == Review:
		// The skill routes on the status, so launching a review never changes it.
		return current
	case role == Plan:
		return spec.Draft
	case role == Dev && current == spec.Blocked && s.Project.Skill != "" && found.Baseline == "" && !s.PlanAccepted:
		// The skill records a baseline when it starts to build, so it halted
		// while planning. From in-progress it would build half a plan.
		return spec.Draft
	case role == Dev && (current == spec.Draft || current == spec.ReadyForDev && first):
		return current
	default:
		return spec.InProgress
	}
}

// Launch starts a session in the current phase.
func (s *Story) Launch(launch *Snapshot, before map[string]Print) {
	s.Sessions++
	s.Session = &Session{Number: s.Sessions, Role: s.Phase, Turn: 1, Launch: launch, Before: before}
	s.Record(Entry{Kind: "session-start", Session: s.Sessions, Role: s.Phase})
}

// IsTransition reports whether seeing status proves that this session has
// worked on the spec.
func (n *Session) IsTransition(status spec.Status) bool {
	return n.Launch != nil && status != "" && status != n.Launch.Status && !terminal(n.Role, status)
}

// Observe takes a sample of the spec's status while a turn runs.
func (s *Story) Observe(status spec.Status) {
	if n := s.Session; n.Transition == "" && n.IsTransition(status) {
		n.Transition = status
		s.Record(Entry{Kind: "spec-status-transition-observed", Session: n.Number, Status: string(status)})
	}
}

func terminal(role Phase, status spec.Status) bool {
	return status.Terminal() || role == Plan && status == spec.ReadyForDev
}
