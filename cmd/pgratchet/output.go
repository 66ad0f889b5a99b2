package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/jedib0t/go-pretty/v6/table"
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

// credentials finds passwords in what the flag parser repeats of a command line. In a malformed string
// there is no telling where one ends, so it goes on to the last @, or to the end of the quoted argument.
var credentials = regexp.MustCompile(`(?i)((?:password|pwd|secret|scram_\w+_key)\s*=\s*)(?:\\.|"[^"\s]+"|[^"\n])*|(\w://[^:/@\s]*:|\w:)\S.*(@)`)

func (a *app) printError(err error) {
	message := err.Error()
	if !a.started {
		message = credentials.ReplaceAllString(message, "$1$2***$3")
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

func newTable(header table.Row) table.Writer {
	writer := table.NewWriter()
	writer.Style().Options = table.OptionsNoBordersAndSeparators
	writer.SuppressEmptyColumns()
	writer.SuppressTrailingSpaces()
	writer.AppendHeader(header)
	return writer
}
