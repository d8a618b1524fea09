package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/storyloop/storyloop/internal/board"
	"github.com/storyloop/storyloop/internal/policy"
	"github.com/storyloop/storyloop/internal/spec"
)

// Story is all that is known about one labelled issue. It is stored as JSON,
// so renaming a field here or in the types it holds needs a migration.
type Story struct {
	Issue   Issue
	Project Project
	Work    Work
	Report  Report
	Pull    Pull

	Phase Phase
	Then  Phase // where prepare leads; empty for a story's first step

	Halt       *Halt
	Wait       *Wait
	Stopped    string // why, if it is
	Merged     bool
	Restarting bool // restart was asked for and no worker has acted on it yet
	Held       bool // a worker has the story

	Session *Session // the agent session in progress
	Round   *Round   // the round on the pull request in progress
	Pending []Feedback
	Proof   *Proof // the latest run of the checks

	Used         Used
	PlanAccepted bool
	ReviewDue    bool
	Salvage      spec.Status  // the spec after a review that timed out, if passing checks are to publish it
	Setback      string       // why the last session did not count, for the next prompt
	Mark         board.Status // the status that the row is about to be given
	RowDone      bool         // the engine itself set the row to done
	Patch        string       // a saved patch that is about to be restored
	Approved     string       // digest of the protected change that a writer released
	Trouble      Trouble

	Sessions, Halts, Rounds, Restarts int // how many there have been
	Steps                             []Step
	Seen                              map[string]bool // events on GitHub already acted on

	// The store fills these in on loading and drains Log on saving.
	Now   time.Time `json:"-"`
	Spend Spend     `json:"-"`
	Log   []Entry   `json:"-"`
}

// Issue is the text that the agent may see, and where it came from.
type Issue struct {
	Number      int
	Title, Body string
	Outsider    bool // its author has no write access
	LabelledAt  time.Time
	EditLeftOut bool // an outsider edited it after the label
	Notes       []Note
}

// Note is a writer's comment.
type Note struct {
	ID       int64 // the comment's
	On       int   // the issue or pull request that it is on
	By, Text string
	Answers  string // the question it answered, if any
	Round    int    // the round that it is feedback for, if any
	Path     string // the file of an inline comment
}

// Project is what prepare read from the base branch.
type Project struct {
	Policy          policy.Policy
	Skill           string // the BMAD skill; empty for the built-in method
	Artifacts       string // the implementation-artifacts folder of a BMAD project
	Board, Row      string // the board's path and the story's key on it
	StoryID         string // the id for folder+id dispatch
	Guidance        string // what stories.yaml adds to the dev prompt
	PlanFirst       bool   // stories.yaml asks for the plan to be approved
	Setup, Commands []string
	Probed          []string // inferred checks already tried on the base
	Dropped         []string // those of them that found no tests
	BaseAccepted    bool     // a writer chose to go on although the base fails
	SetupHosts      []string // hosts that setup used on the base
	PullTemplate    string
}

// Work places the story's change in git. Head is always the very commit that
// would be pushed: the work so far, on top of Tip.
type Work struct {
	Base      string   // the target branch
	Baseline  string   // the commit of Base that the change is measured from
	Tip       string   // the story branch as last seen on GitHub
	Head      string   // the work so far
	Tree      string   // Head's tree
	Spec      string   // the spec's path, once known
	Images    []string // the issue's pictures, as files in the checkout
	ImagesOf  string   // a digest of the text that they came from
	Conflicts []string // files that a merge left for the agent to settle
	Settled   []string // those it has worked on, which verify searches for conflict markers
	MergeBase bool     // prepare should merge Base in, if that is clean
	Unsaved   bool     // the checkout holds work that could not be checkpointed
}

// Report collects what the pull request will say.
type Report struct {
	Summary      string     // the dev session's account
	Description  string     // the same in the repository's template
	Later        []Revision // what rounds added
	Review       string     // the last review's account
	ReviewedTree string     // the work as the last review passed it
	Reviews      int
	SignedOffBy  string
	CutShort     bool // published from a review that timed out
	Deferred     []spec.Finding
	Actions      []string // left for a person to do
	BlockedHosts []string
}

// Revision is a commit that a round added to the pull request.
type Revision struct{ Commit, Summary string }

// Pull is the story's pull request. Number is zero until it opens.
type Pull struct {
	Number int
	URL    string
	Draft  bool // we made it a draft
	Closed bool
}

// Used counts what has been spent since the story was last armed.
type Used struct {
	Attempts, Cycles, Followups int
	Unasked                     int   // rounds in a row that no person asked for
	TokensBefore                int64 // the story's tokens at that moment
}

// Spend is a story's use of the model.
type Spend struct{ Fresh, Cached int64 }

// CacheReadWeight is what a cached token counts for in the operator's
// budgets. A repository's policy cannot lower it.
const CacheReadWeight = 0.1

// Weighted counts each cached token as weight tokens.
func (s Spend) Weighted(weight float64) int64 { return s.Fresh + int64(float64(s.Cached)*weight) }

// Tokens is the spend as the operator's budgets count it.
func (s Spend) Tokens() int64 { return s.Weighted(CacheReadWeight) }

// New returns a story that is ready for its first step.
func New(issue Issue) Story {
	return Story{Issue: issue, Phase: Prepare, Project: Project{Policy: policy.Default()}}
}

// Branch names the story's branch. Each restart gets a new one.
func (s *Story) Branch() string {
	if s.Restarts == 0 {
		return fmt.Sprintf("storyloop/issue-%d", s.Issue.Number)
	}
	return fmt.Sprintf("storyloop/issue-%d-%d", s.Issue.Number, s.Restarts+1)
}

// First reports whether this is the first sight of an event, and remembers it.
func (s *Story) First(event string) bool {
	if s.Seen[event] {
		return false
	}
	if s.Seen == nil {
		s.Seen = map[string]bool{}
	}
	s.Seen[event] = true
	return true
}

// Refused records hosts that the sandbox was not allowed to reach.
func (s *Story) Refused(hosts []string) {
	const most = 20
	for _, host := range hosts {
		if len(s.Report.BlockedHosts) < most && !slices.Contains(s.Report.BlockedHosts, host) {
			s.Report.BlockedHosts = append(s.Report.BlockedHosts, host)
			s.Record(Entry{Kind: "host-blocked", Reason: host})
		}
	}
}

// Caveat is a reason not to take the pull request at face value.
type Caveat string

// Any caveat makes the pull request a draft.
const (
	NoChecks       Caveat = "no-checks"
	ReviewCutShort Caveat = "review-cut-short"
	ActionsLeft    Caveat = "actions-left"
)

// Caveats lists those that hold now.
func (s *Story) Caveats() []Caveat {
	var caveats []Caveat
	if len(s.Project.Commands) == 0 {
		caveats = append(caveats, NoChecks)
	}
	if s.Report.CutShort {
		caveats = append(caveats, ReviewCutShort)
	}
	if len(s.Report.Actions) > 0 {
		caveats = append(caveats, ActionsLeft)
	}
	return caveats
}
