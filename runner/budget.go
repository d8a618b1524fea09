package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/gateway"
	"github.com/storyloop/storyloop/templates"
)

// overBudget is the error of a spent budget.
type overBudget engine.Fault

func (o *overBudget) Error() string { return o.Reason }

// spender returns the function that charges the story's tokens. It fails once
// a budget is spent, and when it cannot count.
func (j *job) spender(ctx context.Context) func(gateway.Usage) error {
	id, before, budget := j.story.ID, j.story.Used.TokensBefore, j.Config.Budget
	var total, counted int64 // a metric cannot fall, so a correction is set against what follows it
	return func(u gateway.Usage) error {
		more := engine.Spend{Fresh: u.Input + u.Output + u.CacheWrite, Cached: u.CacheRead}
		story, today, err := j.Store.Spend(context.WithoutCancel(ctx), id, more)
		if err != nil {
			return fmt.Errorf("counting tokens: %w", err)
		}
		if total += more.Tokens(); total > counted {
			j.Metrics.Spent(engine.Spend{Fresh: total - counted})
			counted = total
		}
		switch spent := story.Tokens() - before; {
		case spent >= budget.TokensPerStory:
			return &overBudget{Kind: engine.StoryBudget, Reason: fmt.Sprintf(
				"The story has spent %s tokens of its budget of %s.", templates.Tokens(spent), templates.Tokens(budget.TokensPerStory))}
		case today.Tokens() >= budget.TokensPerDay:
			// Before midnight too, in case the operator has raised the budget.
			const day, recheck = 24 * time.Hour, 10 * time.Minute
			return &overBudget{Kind: engine.DayBudget, RetryAfter: min(time.Until(time.Now().Truncate(day).Add(day)), recheck), Reason: fmt.Sprintf(
				"The service's budget of %s tokens for today (UTC) is spent.", templates.Tokens(budget.TokensPerDay))}
		default:
			return nil
		}
	}
}
