package atomicfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/storyloop/storyloop/internal/atomicfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { _ = root.Close() })
	return root
}

func holdsOnly(t *testing.T, dir, want string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	if got, err := os.ReadFile(filepath.Join(dir, "spec.md")); string(got) != want || len(entries) != 1 {
		t.Errorf("%s has %d files, and the spec is %.40q (%v), want %q alone", dir, len(entries), got, err, want)
	}
}

// The limit on file size is the whole process's, so this test is not parallel.
func TestAWriteThatFailsHalfWayLeavesTheFileAsItWas(t *testing.T) {
	root := open(t)
	must(t, atomicfile.Write(root, "spec.md", []byte("old"), 0o644))

	const room = 1 << 20
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: usual.Max}))
	err := atomicfile.Write(root, "spec.md", make([]byte, 2*room), 0o644)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))

	if !errors.Is(err, syscall.EFBIG) {
		t.Errorf("got %v, want the kernel's refusal", err)
	}
	holdsOnly(t, root.Name(), "old")
}

func TestWriteReplacesALinkAndNotWhatItLeadsTo(t *testing.T) {
	root, outside := open(t), open(t)
	must(t, outside.WriteFile("spec.md", []byte("theirs"), 0o644))
	must(t, root.Symlink(filepath.Join(outside.Name(), "spec.md"), "spec.md"))
	must(t, atomicfile.Write(root, "spec.md", []byte("ours"), 0o644))
	holdsOnly(t, root.Name(), "ours")
	holdsOnly(t, outside.Name(), "theirs")
}
