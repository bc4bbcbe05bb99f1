package testenv

import (
	"errors"
	"fmt"
	"time"
)

// Patience bounds every wait. It is long because it only ever ends a failing
// test, and a passing one must pass on a loaded machine too.
const Patience = 90 * time.Second

var errNotYet = errors.New("the condition was false")

// Eventually polls check on the caller's goroutine until it returns nil, and
// fails the test with the last error if it never does.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Errorf("waited %s for %s: %v", Patience, what, err)
			t.FailNow()
		}
		time.Sleep(pause)
	}
}

// Until is Eventually for a plain condition.
func Until(t T, what string, condition func() bool) {
	t.Helper()
	Eventually(t, what, func() error {
		if !condition() {
			return errNotYet
		}
		return nil
	})
}

// UntilEqual waits until get returns want.
func UntilEqual[V comparable](t T, what string, want V, get func() V) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%s to be %v", what, want), func() error {
		if got := get(); got != want {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}
