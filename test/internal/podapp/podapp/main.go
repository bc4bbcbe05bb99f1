// Command podapp is the process behind a test pod.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/http-activator/activator/test/internal/podapp"
)

func main() {
	terminate, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	behaviour := fromEnvironment[podapp.Behaviour](podapp.BehaviourVariable)
	if behaviour.ExitCode != 0 {
		log.Print("crashing, as configured")
		os.Exit(behaviour.ExitCode)
	}
	// The node takes a byte on descriptor 3 to mean that the container runs.
	running := func() { _, _ = os.NewFile(3, "running").WriteString("\n") }
	if err := podapp.Run(terminate, behaviour, fromEnvironment[podapp.Placement](podapp.PlacementVariable), running); err != nil {
		log.Fatal(err)
	}
}

func fromEnvironment[V podapp.Behaviour | podapp.Placement](name string) (value V) {
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv(name), "{}")), &value); err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	return value
}
