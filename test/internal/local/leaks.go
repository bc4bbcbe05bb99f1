package local

import (
	"os"

	"github.com/stretchr/testify/assert"
)

// ForbidLeaks fails the test unless, at its end and with the apps stopped, the
// activator returns to the goroutines and descriptors that it has now, with
// nothing held and nothing spooled.
func (a *Activator) ForbidLeaks(apps ...*App) {
	a.t.Helper()
	waitGivenBack := a.NoteUsage()
	a.t.Cleanup(func() {
		if a.t.Failed() {
			return
		}
		for _, app := range apps {
			app.Stop()
		}
		waitGivenBack()
		a.AssertNothingSpooled()
	})
}

// AssertNothingSpooled checks that the spool folder has no file.
func (a *Activator) AssertNothingSpooled() {
	a.t.Helper()
	files, err := os.ReadDir(a.SpoolDir)
	assert.NoError(a.t, err)
	assert.Empty(a.t, files)
}
