package github

import "testing"

func TestEventsComeOldestFirstWhateverGitHubsOrder(t *testing.T) {
	w := newWire(t, answering(200, `[{"id": 3, "created_at": "2026-01-02T00:00:00Z"},
		{"id": 2, "created_at": "2026-01-02T00:00:00Z"}, {"id": 1, "created_at": "2026-01-01T00:00:00Z"}]`), nil)
	events, err := w.repo(1).Events(t.Context(), 1)
	if err != nil || len(events) != 3 || events[0].ID != 1 || events[2].ID != 3 {
		t.Errorf("got %+v, %v", events, err)
	}
}
