package board

import (
	"bytes"
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"
)

func TestMergeSettlesRowsAndDatesOnly(t *testing.T) {
	const a, b = "  1-1-a: backlog\n", "  1-2-b: backlog\n"
	const aDone, bDone = "  1-1-a: done\n", "  1-2-b: done\n"
	for _, c := range []struct{ name, base, ours, theirs, want string }{
		{"neighbouring rows", block + a + b, block + aDone + b, block + a + bDone, block + aDone + bDone},
		{"the further status", block + a, block + "  1-1-a: review\n", block + aDone, block + aDone},
		{"one side moves a row back", block + aDone + b, block + aDone + bDone, block + a + b, block + a + bDone},
		{"epics", block + "  epic-1: backlog\n", block + "  epic-1: done\n", block + "  epic-1: in-progress\n", block + "  epic-1: done\n"},
		{"dates", "# last_updated: 1\nlast_updated: 1\n" + block, "# last_updated: 2\nlast_updated: 2\n" + block, "# last_updated: 3\nlast_updated: 3\n" + block,
			"# last_updated: 3\nlast_updated: 3\n" + block},
		{"a comment on the other side", block + a, block + aDone, block + "  1-1-a: 'backlog' # soon\n", block + "  1-1-a: done # soon\n"},
		{"rows added on both sides", block + a, block + a + "  1-3-c: done\n" + bDone, block + a + b + "  1-4-d: done\n", block + a + "  1-4-d: done\n  1-3-c: done\n" + bDone},
		{"a row added before a new section", block + a, block + a + "action_items:\n  - x\n", block + a + b, block + a + b + "action_items:\n  - x\n"},
		{"a row removed", block + a + b, block + aDone + b, block + a, block + aDone},
		{"rows reordered", block + a + b, block + aDone + b, block + b + a, block + b + aDone},
		{"other lines changed apart", "p: 1\n" + block + a + "q: 1\n", "p: 2\n" + block + aDone + "q: 1\n", "p: 1\n" + block + a + "q: 2\n", "p: 2\n" + block + aDone + "q: 2\n"},
		{"no last line ending", block + "  1-1-a: backlog", block + "  1-1-a: done", block + a + b, block + aDone + b},
		{"another line conflicts", "p: 1\n" + block + a, "p: 2\n" + block + a, "p: 3\n" + block + a, ""},
		{"a row removed and changed", block + a + b, block + aDone + b, block + b, ""},
		{"an unknown word against a status", block + a, block + aDone, block + "  1-1-a: superseded\n", ""},
		{"not a board", block + a, block + a, "x: 1\n", ""},
	} {
		saved(t, c.name, func(t *testing.T, save func(string) []byte) {
			got, ok := Merge(save(c.base), save(c.ours), save(c.theirs))
			if ok != (c.want != "") || ok && !bytes.Equal(got, save(c.want)) {
				t.Errorf("got %q, %v; want %q", got, ok, c.want)
			}
		})
	}
}

func TestMergeLosesNoRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sides, want := [3]string{block, block, block}, stories{}
		rank := rapid.IntRange(0, len(order)-1)
		for i := range rapid.IntRange(1, 8).Draw(t, "rows") {
			key := fmt.Sprintf("1-%d-a", i)
			ranks := [3]int{rank.Draw(t, "base"), rank.Draw(t, "ours"), rank.Draw(t, "theirs")}
			only := rapid.IntRange(0, 2).Draw(t, "added by")
			switch {
			case only > 0:
				want[key] = order[ranks[only]]
			case ranks[1] == ranks[0]:
				want[key] = order[ranks[2]]
			case ranks[2] == ranks[0]:
				want[key] = order[ranks[1]]
			default:
				want[key] = order[max(ranks[1], ranks[2])]
			}
			gap := rapid.SampledFrom([]string{"", "\n"}).Draw(t, "gap")
			for side := range sides {
				if only == 0 || only == side {
					sides[side] += fmt.Sprintf("%s  %s: %s\n", gap, key, order[ranks[side]])
				}
			}
		}
		merged, ok := Merge([]byte(sides[0]), []byte(sides[1]), []byte(sides[2]))
		if !ok || !maps.Equal(mustParse(t, merged).Stories(), want) {
			t.Fatalf("got %q, %v; want %v", merged, ok, want)
		}
	})
}
