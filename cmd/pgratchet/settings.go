package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// notSettings only make sense said out loud, each time.
var notSettings = map[string]bool{"help": true, "version": true, "config": true, "yes": true, "lsn": true, "abort": true, "target-only": true}

func variableFor(flag string) string {
	return "PGRATCHET_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// applySettings gives each flag that is not on the command line its variable's value, or else the file's.
func (a *app) applySettings(command *cobra.Command) error {
	if a.configFile == "" {
		a.configFile = strings.TrimSpace(a.getenv(variableFor("config")))
	}
	var file map[string][]string
	if a.configFile != "" {
		var err error
		if file, err = readConfigFile(a.configFile, settingNames(command.Root())); err != nil {
			return fmt.Errorf("config file %s: %w", a.configFile, err)
		}
	}
	var errs []error
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || notSettings[flag.Name] {
			return
		}
		values, from := file[flag.Name], flag.Name+" in "+a.configFile
		if value := strings.TrimSpace(a.getenv(variableFor(flag.Name))); value != "" {
			values, from = []string{value}, variableFor(flag.Name)
		}
		if err := set(flag, values); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", from, err))
		}
	})
	return errors.Join(errs...)
}

var booleans = map[string]string{"true": "true", "yes": "true", "on": "true", "1": "true", "false": "false", "no": "false", "off": "false", "0": "false"}

func set(flag *pflag.Flag, values []string) error {
	if _, list := flag.Value.(pflag.SliceValue); !list && len(values) > 1 {
		return errors.New("takes one value, not a list")
	}
	for _, value := range values {
		plain, err := normalize(flag.Value.Type(), strings.TrimSpace(value))
		if err != nil {
			return err
		}
		if err := flag.Value.Set(plain); err != nil {
			return err
		}
	}
	return nil
}

// normalize spells a value as the flag parser needs it, which knows no "yes" and takes 010 for eight.
func normalize(flagType, value string) (string, error) {
	switch flagType {
	case "bool":
		value = booleans[strings.ToLower(value)]
		if value == "" {
			return "", errors.New("must be true or false")
		}
	case "int":
		number, err := strconv.Atoi(value)
		if err != nil {
			return "", errors.New("must be a whole number")
		}
		value = strconv.Itoa(number)
	}
	return value, nil
}

// settingNames lists the flags of every command, since one file serves them all.
func settingNames(root *cobra.Command) (names []string) {
	add := func(flag *pflag.Flag) {
		if !notSettings[flag.Name] {
			names = append(names, flag.Name)
		}
	}
	root.PersistentFlags().VisitAll(add)
	for _, command := range root.Commands() {
		command.Flags().VisitAll(add)
	}
	return names
}
