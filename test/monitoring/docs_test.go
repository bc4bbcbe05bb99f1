package monitoring

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/testenv"
)

// tableRows returns the rows, without backquotes, of a page's tables whose first heading is given.
func tableRows(t *testing.T, page, heading string) (rows [][]string) {
	for block := range strings.SplitSeq(readFile(t, "docs", page), "\n\n") {
		if !strings.HasPrefix(block, "| "+heading+" |") {
			continue
		}
		for _, line := range strings.Split(strings.TrimSpace(block), "\n")[2:] {
			cells := strings.Split(strings.ReplaceAll(strings.Trim(line, "|"), "`", ""), "|")
			for i := range cells {
				cells[i] = strings.TrimSpace(cells[i])
			}
			rows = append(rows, cells)
		}
	}
	require.NotEmpty(t, rows, "%s has no table of %s", page, heading)
	return rows
}

func firstColumn(t *testing.T, page, heading string) (cells []string) {
	for _, row := range tableRows(t, page, heading) {
		cells = append(cells, row[0])
	}
	return cells
}

// productSource is the product's Go code, without its tests.
func productSource(t *testing.T) string {
	var source strings.Builder
	for _, dir := range []string{"activator", "buffer", "cmd", "routes", "scaler"} {
		require.NoError(t, filepath.WalkDir(testenv.Path(dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			content, err := os.ReadFile(path)
			source.Write(content)
			return err
		}))
	}
	return source.String()
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

func TestDocsListEveryMetric(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.exercise()
	var exported, documented [][]string
	for name, family := range f.Metrics() {
		if !strings.HasPrefix(name, "activator_") {
			continue
		}
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		exported = append(exported, []string{name, strings.ToLower(family.GetType().String()), strings.Join(labels, ", ")})
	}
	for _, row := range tableRows(t, "observability.md", "Metric") {
		documented = append(documented, row[:3])
	}
	assert.ElementsMatch(t, exported, documented)
	// A metric that the fleet does not give a series would be missing from both.
	assert.ElementsMatch(t, distinct(submatches(`"(activator_\w+)"`, productSource(t))), firstColumn(t, "observability.md", "Metric"))
}

func TestDocsListEveryStatusField(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.exercise()
	_, body := f.AdminGet("/api/v1/services")
	type object = map[string]json.RawMessage
	var list struct{ Services []object }
	require.NoError(t, json.Unmarshal([]byte(body), &list))
	var fields []string
	for _, service := range list.Services {
		var wakes []object
		require.NoError(t, json.Unmarshal(service["wakes"], &wakes))
		for _, object := range append(wakes, service) {
			fields = slices.AppendSeq(fields, maps.Keys(object))
		}
	}
	assert.ElementsMatch(t, distinct(fields), firstColumn(t, "observability.md", "Field"))
}

func TestDocsListEveryAlertAndOnlyRealLogLines(t *testing.T) {
	assert.Equal(t, alertNames(t), firstColumn(t, "observability.md", "Alert"))
	assert.Subset(t, submatches(`Msg\("([^"]+)"\)`, productSource(t)), firstColumn(t, "observability.md", "Message"))
}

func TestDocsGiveEveryReasonCodeARemedy(t *testing.T) {
	// A code is a constant of type Reason, or is written where an answer or a fault is made.
	const declaration = `(?:\bReason += |\b[Rr]eason: +|\bReason\(|\bFaultf\(|\btryLater\([^,]+, )"([a-z-]+)"`
	assert.ElementsMatch(t, distinct(submatches(declaration, productSource(t))), firstColumn(t, "troubleshooting.md", "Code"))
	for _, row := range tableRows(t, "troubleshooting.md", "Code") {
		assert.NotContains(t, row, "", row[0])
	}
}
