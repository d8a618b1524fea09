package tomlfile

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Dotted keys repeat the names of their tables, so both are cut short to keep
// their total size in line with the file's.
const (
	maxDepth = 6
	maxName  = 80
)

// Keys describes the keys of a decoded file. They are dotted, as in "github.app_id".
type Keys struct {
	// Unknown holds the keys that no field takes, in the file's order. Remove
	// those that are tolerated before calling RefuseUnknown.
	Unknown []string

	file  string
	lines map[string]int
	known []string
}

// Line returns the line on which a key or table was set, or 0 if it was not.
func (k Keys) Line(key string) int { return k.lines[key] }

// Errorf returns an *Error about a key, for the caller's own checks of a value.
func (k Keys) Errorf(key, format string, args ...any) error {
	return &Error{File: k.file, Line: k.Line(key), Key: key, Problem: fmt.Sprintf(format, args...)}
}

// RefuseUnknown returns an *Error for the first unknown key, suggesting the
// nearest known one, or nil if there is none.
func (k Keys) RefuseUnknown() error {
	if len(k.Unknown) == 0 {
		return nil
	}
	key := k.Unknown[0]
	if len(k.known) == 0 {
		return k.Errorf(key, "unknown key")
	}
	// The right name under the wrong table is as near as a slip of the finger.
	far := func(known string) int {
		return min(2*distance(strings.ToLower(key), known), 3+3*distance(strings.ToLower(lastName(key)), lastName(known)))
	}
	nearest := slices.MinFunc(k.known, func(a, b string) int { return far(a) - far(b) })
	return k.Errorf(key, "unknown key; the nearest known key is %s", nearest)
}

func lastName(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }

// distance is the number of one-byte edits that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func (k *Keys) addKnown(t reflect.Type, key string) {
	fields := taggedFields(t)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		k.known = append(k.known, join(key, name))
		k.addKnown(t.Field(fields[name]).Type, join(key, name))
	}
}

// addUnknown lists the values in a table, or the table itself if it is empty.
func (k *Keys) addUnknown(key string, value any, depth int) {
	table, _ := value.(map[string]any)
	if len(table) == 0 || depth == 0 {
		k.Unknown = append(k.Unknown, key)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		k.addUnknown(join(key, name), table[name], depth-1)
	}
}

var bareName = regexp.MustCompile(`^[\w-]+$`)

func join(key, name string) string {
	if len(name) > maxName {
		name = name[:maxName] + "..."
	}
	if !bareName.MatchString(name) {
		name = strconv.Quote(name)
	}
	if key == "" {
		return name
	}
	return key + "." + name
}

// keyLines finds the line on which each key of a valid file first appears.
func keyLines(data []byte) map[string]int {
	type place struct {
		key   string
		depth int
	}
	lines := map[string]int{}
	line, counted := 1, 0
	var record func(n *unstable.Node, in place) place
	record = func(n *unstable.Node, in place) place {
		for parts := n.Key(); parts.Next() && in.depth < 2*maxDepth; {
			part := parts.Node()
			if offset := int(part.Raw.Offset); offset > counted {
				line += bytes.Count(data[counted:offset], []byte("\n"))
				counted = offset
			}
			in = place{join(in.key, string(part.Data)), in.depth + 1}
			if lines[in.key] == 0 {
				lines[in.key] = line
			}
		}
		if n.Kind == unstable.KeyValue && n.Value().Kind == unstable.InlineTable {
			for children := n.Value().Children(); children.Next(); {
				record(children.Node(), in)
			}
		}
		return in
	}
	var p unstable.Parser
	var table place
	for p.Reset(data); p.NextExpression(); {
		if n := p.Expression(); n.Kind == unstable.KeyValue {
			record(n, table)
		} else {
			table = record(n, place{})
		}
	}
	return lines
}
