package file_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/routes/file"
)

func TestWatchReportsEachKindOfChangeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		at := func(name string) string { return filepath.Join(dir, name) }
		for _, version := range []string{"v1", "v2"} {
			require.NoError(t, os.Mkdir(at(version), 0o700))
			require.NoError(t, os.WriteFile(at(version+"/a.yaml"), []byte(version), 0o600))
		}
		require.NoError(t, os.Symlink("v1", at("..data")))
		require.NoError(t, os.Symlink("..data/a.yaml", at("a.yaml")))

		changes := file.Watch(t.Context(), at("a.yaml"))
		changed := func() bool {
			select {
			case <-changes:
				return true
			case <-time.After(time.Second):
				return false
			}
		}
		assert.False(t, changed(), "at rest")

		require.NoError(t, os.WriteFile(at("a.yaml"), []byte("edited"), 0o600))
		assert.True(t, changed(), "written in place")

		require.NoError(t, os.Symlink("v2", at("..next")))
		require.NoError(t, os.Rename(at("..next"), at("..data")))
		assert.True(t, changed(), "a folder's symlink swapped")

		require.NoError(t, os.Remove(at("a.yaml")))
		assert.True(t, changed(), "removed")

		require.NoError(t, os.WriteFile(at("a.yaml"), []byte("again"), 0o600))
		assert.True(t, changed(), "made again")
		assert.False(t, changed(), "at rest again")
	})
}
