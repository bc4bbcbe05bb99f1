package testenv

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
)

// WriteFile returns the path of a new file that lasts as long as t.
func WriteFile(t T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}
