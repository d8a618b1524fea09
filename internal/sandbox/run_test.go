package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/storyloop/storyloop/internal/panics"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "serve" { // a service for a test to kill
		dir := Mount{"work", os.Args[3], true}
		_, err := New(Config{Mode: os.Args[2]}).Run(context.Background(), Command{Args: []string{"sh", "-c", stubborn(os.Args[2])}, Dir: dir, Stdout: os.Stdout})
		fmt.Println(err)
		return
	}
	os.Exit(m.Run())
}

// hostEnv finds this machine's toolchains and nothing else.
func hostEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// private returns a directory that only the test's user can enter.
func private(t testing.TB) string {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o700))
	return dir
}

func mount(t testing.TB, s *Sandbox, name string) Mount {
	m := Mount{name, filepath.Join(private(t), name), true}
	must(t, s.Mkdir(m.Host))
	t.Cleanup(func() { must(t, RemoveAll(m.Host)) })
	return m
}

// sh runs a script that must succeed and returns all it printed.
func sh(t testing.TB, s *Sandbox, c Command, script string) string {
	t.Helper()
	var out strings.Builder
	c.Args, c.Stdout, c.Stderr = []string{"sh", "-c", script}, &out, &out
	if exit, err := s.Run(t.Context(), c); exit != 0 || err != nil {
		t.Fatalf("%s\nexit %d, error %v:\n%s", script, exit, err, &out)
	}
	return strings.TrimSpace(out.String())
}

func inBothModes(t *testing.T, test func(*testing.T, *Sandbox)) {
	t.Parallel()
	for _, mode := range []string{"bwrap", "none"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			test(t, New(Config{Mode: mode, Env: append(hostEnv(), "SERVICE_KEY=top-secret")}))
		})
	}
}

func TestExitStatusesAreAShells(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *Sandbox) {
		must(t, s.Check(t.Context()))
		dir := mount(t, s, "work")
		must(t, os.WriteFile(filepath.Join(dir.Host, "plain"), nil, 0o644))
		for _, c := range []struct {
			args []string
			want int
		}{
			{[]string{"true"}, 0},
			{[]string{"sh", "-c", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"}, 1},
			{[]string{"no-such-program"}, 127},
			{[]string{"./absent"}, 127},
			{[]string{"./plain"}, 126},
			{[]string{"sh", "-c", "kill -TERM $$"}, 143},
		} {
			if exit, err := s.Run(t.Context(), Command{Args: c.args, Dir: dir}); exit != c.want || err != nil {
				t.Errorf("%q: exit %d, error %v; want %d", c.args, exit, err, c.want)
			}
		}
	})
}

func TestStreamsArriveWholeAndApart(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *Sandbox) {
		input := strings.Repeat("line\n", 200_000)
		var stdout, stderr strings.Builder
		exit, err := s.Run(t.Context(), Command{
			Args:  []string{"sh", "-c", "cat /dev/stdin >/dev/stdout; echo warning >/dev/stderr"},
			Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: &stderr,
		})
		if exit != 0 || err != nil || stdout.String() != input || stderr.String() != "warning\n" {
			t.Errorf("exit %d, error %v, %d bytes out, stderr %q", exit, err, stdout.Len(), &stderr)
		}
	})
}

func TestTheEnvironmentIsTheSandboxsAndTheCommands(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *Sandbox) {
		c := Command{Dir: mount(t, s, "work"), Home: mount(t, s, "home"), Cache: mount(t, s, "cache")}
		c.Env = []string{"LANG=C"}
		c.Files = []File{{Var: "SETTINGS", Content: "a=b\n"}, {Var: "CARGO_HOME", Name: "config.toml", Content: "[net]\n"}}
		out := sh(t, s, c, `env; pwd; cat "$SETTINGS" "$CARGO_HOME/config.toml"`) + "\n"
		for _, want := range []string{"HOME=" + s.Path(c.Home), "GOCACHE=" + s.Path(c.Cache) + "/go-build", "LANG=C", s.Path(c.Dir) + "\na=b\n[net]"} {
			if !strings.Contains(out, want+"\n") {
				t.Errorf("no %q in:\n%s", want, out)
			}
		}
		if strings.Contains(out, "top-secret") || strings.Contains(out, "GOMAXPROCS") {
			t.Errorf("the service's environment got in:\n%s", out)
		}
		if out := sh(t, s, Command{}, `ls -A "$HOME"; touch "$HOME/x" "$TMPDIR/x"`); out != "" {
			t.Errorf("the default HOME holds %q", out)
		}
	})
}

func TestACommandsVariableWinsOverAFiles(t *testing.T) {
	t.Parallel()
	c := Command{Env: []string{"B=mine"}, Files: []File{{Var: "B", Content: "text"}}}
	if got := sh(t, New(Config{}), c, `echo $B`); got != "mine" {
		t.Errorf("got %q", got)
	}
}

// stubborn is a script that ignores SIGTERM and leaves a child, detached where
// the mode can cope with that. Both hold a lock for as long as they live.
func stubborn(mode string) string {
	detach := "setsid"
	if mode == "none" {
		detach = ""
	}
	return `trap '' TERM HUP; exec 9>lock; flock 9; ` + detach + ` sleep 600 >/dev/null 2>&1 & echo ready; [ -n "$QUIT" ] || sleep 600`
}

func locked(t *testing.T, dir string) bool {
	f, err := os.Open(filepath.Join(dir, "lock"))
	must(t, err)
	defer f.Close()
	return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

// awaitUnlocked returns once no process of the command is alive.
func awaitUnlocked(t *testing.T, dir string) {
	f, err := os.Open(filepath.Join(dir, "lock"))
	must(t, err)
	defer f.Close()
	unlocked := make(chan error, 1)
	go func() { unlocked <- syscall.Flock(int(f.Fd()), syscall.LOCK_EX) }()
	select {
	case err := <-unlocked:
		must(t, err)
	case <-time.After(time.Minute):
		t.Fatal("a process of the command is still alive")
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

func TestNothingOutlivesARun(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *Sandbox) {
		timeout := errors.New("timeout")
		for _, want := range []error{timeout, nil} {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			c := Command{Args: []string{"sh", "-c", stubborn(s.cfg.Mode)}, Dir: mount(t, s, "work"), Env: []string{"QUIT=1"}}
			if want != nil {
				c.Env, c.Stdout = nil, writerFunc(func([]byte) {
					if !locked(t, c.Dir.Host) {
						t.Error("the running command holds no lock")
					}
					cancel(want)
				})
			}
			if _, err := s.Run(ctx, c); !errors.Is(err, want) {
				t.Fatalf("error %v, want %v", err, want)
			}
			if s.Isolated() && locked(t, c.Dir.Host) {
				t.Error("a process was alive when Run returned")
			}
			awaitUnlocked(t, c.Dir.Host)
		}
	})
}

type panicker struct{}

func (panicker) Read([]byte) (int, error)  { panic("boom") }
func (panicker) Write([]byte) (int, error) { panic("boom") }

func TestAPanicInAStreamEndsOnlyItsCommand(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *Sandbox) {
		for _, c := range []Command{{Stdin: panicker{}}, {Stdout: panicker{}}, {Stderr: panicker{}}} {
			c.Args = []string{"sh", "-c", "echo out; echo err >&2; sleep 600"}
			_, err := s.Run(t.Context(), c)
			if _, ok := errors.AsType[*panics.Error](err); !ok {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAFailedWriteEndsTheCommandWithItsError(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *Sandbox) {
		r, w := io.Pipe()
		must(t, r.Close())
		if _, err := s.Run(t.Context(), Command{Args: []string{"sh", "-c", "echo out; sleep 600"}, Stdout: w}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
	})
}

func TestNothingOutlivesAKilledService(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *Sandbox) {
		dir := mount(t, s, "work")
		service := exec.Command(os.Args[0], "serve", s.cfg.Mode, dir.Host)
		service.Env = []string{"TMPDIR=" + t.TempDir()}
		out, err := service.StdoutPipe()
		must(t, err)
		must(t, service.Start())
		line, _ := bufio.NewReader(out).ReadString('\n')
		running := line == "ready\n" && locked(t, dir.Host)
		must(t, service.Process.Kill())
		_ = service.Wait()
		if !running {
			t.Fatalf("the command did not start: %q", line)
		}
		awaitUnlocked(t, dir.Host)
	})
}

func fetch(url string) string {
	return `node -e 'fetch("` + url + `").then(r => r.text(), () => "unreachable").then(console.log)'`
}

func TestTheSocketServesOneCommandAfterAnother(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *Sandbox) {
		socket, err := s.Listen()
		must(t, err)
		served := make(chan error)
		go func() {
			served <- http.Serve(socket, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }))
		}()
		for _, path := range []string{"/first", "/second"} {
			if got := sh(t, s, Command{Socket: socket}, fetch(socket.URL+path)); got != path {
				t.Errorf("got %q, want %q", got, path)
			}
		}
		must(t, socket.Close())
		if err := <-served; !errors.Is(err, net.ErrClosed) {
			t.Errorf("serving ended with %v", err)
		}
		if got := sh(t, s, Command{Socket: socket}, fetch(socket.URL)); got != "unreachable" {
			t.Errorf("a closed socket answered %q", got)
		}
	})
}

func TestAForwardedAddressAsksTheSocket(t *testing.T) {
	t.Parallel()
	s := New(Config{Env: hostEnv()})
	socket, err := s.Listen()
	must(t, err)
	defer socket.Close()
	asked := make(chan string, 10)
	go http.Serve(socket, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with the socket
		asked <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusForbidden)
	}))
	socket.Forward = []string{"localhost:4873"}
	got := sh(t, s, Command{Socket: socket},
		`node -e 'require("net").connect(4873, "127.0.0.1").on("close", () => console.log("closed")).resume()'`)
	if got != "closed" || <-asked != "CONNECT localhost:4873" {
		t.Errorf("got %q, or the socket was asked for something else", got)
	}
}

func TestTheHostsListenersAreOutOfReach(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *Sandbox) {
		var reached atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
		defer server.Close()
		sh(t, s, Command{}, fetch(server.URL))
		if reached.Load() == s.Isolated() {
			t.Errorf("reached = %v", reached.Load())
		}
	})
}

func BenchmarkRun(b *testing.B) {
	s := New(Config{Env: hostEnv()})
	c := Command{Dir: mount(b, s, "work")}
	for b.Loop() {
		sh(b, s, c, ":")
	}
}

func owner(t *testing.T, path string) int {
	info, err := os.Stat(path)
	must(t, err)
	return int(info.Sys().(*syscall.Stat_t).Uid)
}
