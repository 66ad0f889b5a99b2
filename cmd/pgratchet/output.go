package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/term"
)

// report prints a result as JSON if that was asked for, and otherwise calls forPeople.
func report[T any](a *app, result T, forPeople func()) error {
	if !a.json {
		forPeople()
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// credentials finds passwords in what the flag parser repeats of a command line.
var credentials = regexp.MustCompile(`(?i)(://[^:/@\s]*:)\S*(@)|(password\s*=\s*)(?:'[^']*'|\S+)`)

func (a *app) printError(err error) {
	message := err.Error()
	if !a.started {
		message = credentials.ReplaceAllString(message, "$1$3***$2")
	}
	if a.started && a.logsJSON() {
		a.config.Logger.Error(message)
		return
	}
	fmt.Fprintln(a.stderr, "pgratchet: "+message)
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
