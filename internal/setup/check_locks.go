package setup

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// locksPerUnlogged is about what TRUNCATE locks of a table: itself, its TOAST table, and their indexes.
const locksPerUnlogged = 4

// checkLockTables warns of the work that has to be one transaction. Set-up itself goes piece by piece.
func (c *checker) checkLockTables(ctx context.Context) error {
	source, err := pg.ReadLockTable(ctx, c.Source)
	if err != nil {
		return err
	}
	warning := TooManyToPause(source, c.countPaused())
	if warning != nil {
		c.Warnings = append(c.Warnings, warning)
	}
	target, err := pg.ReadLockTable(ctx, c.Target)
	if err != nil {
		return err
	}
	carried := locksPerUnlogged * len(c.Inventory.Unlogged)
	written := 0
	for _, table := range c.Inventory.Tables {
		written += 1 + len(table.Indexes)
	}
	fix := raiseLocksFix(onTarget, target, max(carried, written))
	switch {
	case carried > target.Share():
		c.warn("the target", "has too small a lock table for the cutover, which carries all unlogged tables in one transaction", fix)
	case written > target.Size():
		c.warn("the target", fmt.Sprintf("has too small a lock table for a transaction that writes to all %d tables", len(c.Inventory.Tables)), fix)
	}
	return nil
}

// countPaused returns how many tables the cutover's pause locks.
func (c *checker) countPaused() int {
	replicated := map[uint32]bool{}
	for _, table := range c.Inventory.Tables {
		replicated[table.OID] = true
	}
	count := len(c.Inventory.Unlogged)
	for oid, table := range c.Inventory.SourceTables {
		if replicated[oid] || slices.ContainsFunc(table.Ancestors, func(ancestor uint32) bool { return replicated[ancestor] }) {
			count++
		}
	}
	return count
}

// TooManyToPause returns the warning that the cutover cannot lock so many tables, or nil if it can.
func TooManyToPause(source pg.LockTable, tables int) *problem.Problem {
	if tables <= source.Share() {
		return nil
	}
	return &problem.Problem{
		Object: "the source", Fix: raiseLocksFix(onSource, source, tables),
		Cause: fmt.Sprintf("has too small a lock table to pause the writers of %d tables, so at the cutover they fail before the target is complete", tables),
	}
}

func raiseLocksFix(on func(string) string, table pg.LockTable, locks int) string {
	return on(fmt.Sprintf("ALTER SYSTEM SET max_locks_per_transaction = %d", table.SettingFor(locks))) + " and restart the server"
}
