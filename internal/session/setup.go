package session

import (
	"context"
	"errors"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/environment"
	"github.com/storyloop/storyloop/internal/policy"
)

// A setup session works in the checkout for checks, with a throwaway
// environment: it finds nothing of the story there, and leaves nothing to it.

func (n Session) settingUp() bool { return n.Story.Phase() == engine.Setup }

// aside is also true of a session that divides an epic, which changes no work either.
func (n Session) aside() bool { return n.settingUp() || n.Story.Epic != nil }

func (n Session) use() environment.Use {
	if n.aside() {
		return environment.Checks
	}
	return environment.Turn
}

// LaunchAside lays out the untouched base for a setup session, or an epic's.
func (n Session) LaunchAside(ctx context.Context) (engine.Event, error) {
	if _, err := n.mayLaunch(); err != nil {
		return nil, err
	}
	co := n.checkout()
	if err := co.Remove(); err != nil {
		return nil, err
	}
	if err := n.CheckOut(ctx, co, n.Story.Work.Baseline); err != nil {
		return nil, err
	}
	if n.Story.Epic != nil {
		if err := errors.Join(n.supply(ctx, co), co.WriteFile(proposalFile, nil)); err != nil {
			return nil, err
		}
	}
	return engine.Launched{}, n.moveIn()
}

// proposal reads the policy that the session wrote.
func (n Session) proposal(ctx context.Context) engine.Proposed {
	data, _, _ := n.checkout().ReadFile(policy.Path, policy.MaxSize) // it may have found no plan
	before, _ := n.Workspace.ReadFile(ctx, n.Story.Work.Baseline, policy.Path)
	if string(data) == string(before) {
		return engine.Proposed{}
	}
	return engine.Proposed{Policy: string(n.text(data))}
}
