package generator

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// answerMark precedes an answer, since runtimes may write to stdout too.
const answerMark = "\ngpumemtop answer: "

// Answer is how the generator replies to Ask.
func Answer[T any](answer T) error {
	fmt.Print(answerMark)
	return json.NewEncoder(os.Stdout).Encode(answer)
}

// Ask runs the generator and returns its answer.
func Ask[T any](g *Generator, args ...string) (answer T, err error) {
	var output bytes.Buffer
	cmd := g.Command(args...)
	cmd.Stdout = &output
	if err := Run(cmd); err != nil {
		return answer, err
	}
	_, text, _ := bytes.Cut(output.Bytes(), []byte(answerMark))
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("read the answer of %s: %w", Name, err)
	}
	return answer, nil
}

// Run runs a generator that cannot outlive this process. Its error is the
// generator's own message, or else how it ended.
func Run(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	ended, err := Start(cmd)
	if err != nil {
		return fmt.Errorf("start %s: %w", Name, err)
	}
	if err = <-ended; err == nil {
		return nil
	}
	if _, message, found := strings.Cut(stderr.String(), MessagePrefix); found {
		return errors.New(strings.TrimSpace(message))
	}
	if first, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n"); first != "" {
		return fmt.Errorf("%s ended with %w: %s", Name, err, first)
	}
	return fmt.Errorf("%s ended with %w", Name, err)
}

// Offer is the device that a Target chooses, and what can be run on it.
type Offer struct {
	Platform, Device string
	Memory           uint64
	Scenarios        []string
}

// Describe fails, with the reason, where there is no such device.
func (g *Generator) Describe(target Target) (Offer, error) {
	return Ask[Offer](g, append([]string{DeviceCommand}, target.Args()...)...)
}
