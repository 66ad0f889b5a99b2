// Locate prints the bin directory of a PostgreSQL major version, installing it if need be.
// For pgbouncer, it prints the directory of that program.
//
//	go run ./internal/testbed/pgserver/locate [-nearest] MAJOR|pgbouncer
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
)

func main() {
	nearest := flag.Bool("nearest", false, "take another version if that one cannot be had")
	flag.Parse()
	dir, err := locate(context.Background(), strings.Join(flag.Args(), " "), *nearest)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}

func locate(ctx context.Context, wanted string, nearest bool) (dir string, err error) {
	if wanted == "pgbouncer" {
		program, err := pgserver.LocatePooler(ctx)
		return filepath.Dir(program), err
	}
	major, err := strconv.Atoi(wanted)
	if err != nil {
		return "", errors.New("usage: locate [-nearest] MAJOR|pgbouncer")
	}
	find := pgserver.Locate
	if nearest {
		find = pgserver.LocateNearest
	}
	install, err := find(ctx, major)
	return install.BinDir, err
}
