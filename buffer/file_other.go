//go:build !linux

package buffer

import "os"

func createNameless(dir string) (*os.File, error) { return createUnlinked(dir) }
