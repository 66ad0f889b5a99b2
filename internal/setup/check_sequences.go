package setup

import (
	"context"
	"fmt"

	"github.com/pgratchet/pgratchet/internal/pg"
)

func (c *checker) checkSequences(ctx context.Context) error {
	for _, source := range c.Inventory.Sequences {
		object, alter := "sequence "+source.Name.String(), "ALTER SEQUENCE "+source.Name.Quoted()
		target := c.Inventory.TargetSequences[source.Name]
		if !source.Readable {
			if err := c.blockUnreadable(ctx, "SEQUENCE", source.Name, source.Owner); err != nil {
				return err
			}
		}
		if source.Unlogged && c.source.standby {
			c.block(object, "is unlogged, so it cannot be read on a standby", "leave it out with --exclude, or point --source at the primary")
		}
		unlogged := (target == nil && source.Unlogged && pg.Major(c.Target) >= 15) || (target != nil && target.Unlogged)
		if unlogged && !c.Once {
			c.warn(object, "is unlogged on the target, so a crash there sets it back until it is next advanced", onTarget(alter+" SET LOGGED"))
		}
		grant := grantSQL("SELECT, UPDATE", "SEQUENCE", source.Name, pg.Ident(c.target.role))
		if target != nil && (!target.Readable || !target.Writable) {
			c.blockUntil(pg.Target, object, "cannot be advanced on the target", grant, "")
		}
		switch {
		case target == nil && !c.CreateSchema:
			c.blockUntil(pg.Target, object, "does not exist on the target",
				"CREATE SEQUENCE "+source.Name.Quoted()+" "+source.OptionsSQL()+"; "+grant, "or leave it out with --exclude")
		case target == nil:
		case (source.Increment < 0) != (target.Increment < 0):
			c.block(object, "counts in opposite directions on the source and the target", onTarget(fmt.Sprintf("%s INCREMENT BY %d", alter, source.Increment)))
		case target.Min > source.Min || target.Max < source.Max:
			c.warn(object, "has narrower bounds on the target; a value outside them will stop replication",
				onTarget(fmt.Sprintf("%s AS bigint MINVALUE %d MAXVALUE %d", alter, source.Min, source.Max)))
		}
	}
	return nil
}
