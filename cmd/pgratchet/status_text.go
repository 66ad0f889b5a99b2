package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/pgratchet/pgratchet/subscriber"
)

// shownObjects keeps the status of a large database on one screen.
const shownObjects = 40

// statusText lists as many objects as there is room for.
func statusText(status *subscriber.StatusReport, all bool, room screen) string {
	out := &strings.Builder{}
	// Further lines are not indented: they may be SQL, in which spaces would change a literal or a function's body.
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(out, "%-13s %s\n", label, value)
		}
	}
	line("Subscription", status.Name)
	line("Run", describeRun(status))
	line("Health", string(status.Health))
	line("Phase", string(status.Phase)+describeReadiness(status.Objects))
	if status.AppliedLSN != 0 && status.Phase != subscriber.PhaseCutOver {
		lag := fmt.Sprintf("%s, %s (applied %s)", formatBytes(status.LagBytes), formatSeconds(status.LagSeconds), status.AppliedLSN)
		if !status.Running && status.Slot == nil {
			lag += " when last seen; give --source for the present lag"
		}
		line("Lag", lag)
	}
	if status.SecondsLeft != nil {
		line("Time left", describeTimeLeft(status))
	}
	line("Slot", describeSlot(status.Slot))
	line("Cutover", describeCutover(status))
	line("Only rows", strings.Join(status.Where, "; "))
	line("Not columns", strings.Join(status.ExcludeColumns, ", "))
	line("Waiting", status.Waiting)
	if status.Conflicts+status.Skipped > 0 {
		line("Conflicts", fmt.Sprintf("%d resolved, %s skipped; see the table pgratchet.conflict", status.Conflicts, plural(status.Skipped, "change")))
	}
	line("Last error", status.LastError)
	for _, warning := range status.Warnings {
		line("Warning", warning)
	}
	for _, refusal := range status.Unreplicated {
		line("Warning", refusal.Error())
	}
	line("Run on target", status.NeededSQL)
	for _, drift := range status.Drift {
		line("Drift", strings.TrimSpace(fmt.Sprintf("%s %s is %s\n%13s %s", drift.Kind, drift.Object, drift.Difference, "", drift.SQL)))
		line("Refused", drift.Reason)
		line("Fix", drift.Fix)
	}
	line("Not compared", strings.Join(status.Uncompared, ", "))
	most := shownObjects
	switch {
	case room.height > 0:
		// A gap, the heading, the count of the rest and the cursor each take a line.
		most = max(room.height-strings.Count(out.String(), "\n")-4, 0)
	case all:
		most = len(status.Objects)
	}
	printObjects(out, status.Objects, most, room.width)
	return out.String()
}

func describeTimeLeft(status *subscriber.StatusReport) string {
	left := "about " + (time.Duration(math.Ceil(*status.SecondsLeft)) * time.Second).String()
	if status.Phase == subscriber.PhaseStreaming {
		return left + " to catch up"
	}
	return left + " to copy the rows, and then their indexes"
}

func describeRun(status *subscriber.StatusReport) string {
	switch {
	case status.Running && status.LastError != "":
		return "running, and retrying after an error"
	case status.Running:
		return "running"
	case status.HeartbeatAt == nil:
		return "not running: no `pgratchet run` is alive"
	}
	return "not running: no `pgratchet run` is alive; last seen " + status.HeartbeatAt.Format(time.DateTime+" MST")
}

func describeCutover(status *subscriber.StatusReport) string {
	switch {
	case status.CuttingOver:
		return "under way or interrupted; `pgratchet cutover` finishes it, and `pgratchet cutover --abort` undoes it"
	case status.CutoverForbidden:
		return "forbidden"
	case status.CanCutOver:
		return "possible"
	case status.Phase == subscriber.PhaseCutOver:
		return ""
	}
	return "not yet"
}

func describeReadiness(objects []subscriber.ObjectStatus) string {
	total, ready := map[subscriber.ObjectKind]int{}, map[subscriber.ObjectKind]int{}
	for _, object := range objects {
		total[object.Kind]++
		if object.State == subscriber.StateReady {
			ready[object.Kind]++
		}
	}
	if len(objects) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d/%d tables and %d/%d sequences ready)",
		ready[subscriber.KindTable], total[subscriber.KindTable], ready[subscriber.KindSequence], total[subscriber.KindSequence])
}

func describeSlot(slot *subscriber.SlotStatus) string {
	switch {
	case slot == nil:
		return ""
	case !slot.Exists:
		return slot.Name + " does not exist"
	case slot.Invalidated != "":
		return slot.Name + " was invalidated: " + slot.Invalidated
	}
	text := slot.Name + " keeps " + formatBytes(slot.RetainedBytes) + " of WAL"
	if slot.WindowBytes > 0 {
		text += ", with a window of " + formatBytes(slot.WindowBytes)
	}
	if slot.SafeBytes != nil {
		text += "; the source gives it up after " + formatBytes(*slot.SafeBytes) + " more"
	}
	return text
}

func printObjects(out io.Writer, objects []subscriber.ObjectStatus, most, width int) {
	if len(objects) == 0 {
		return
	}
	shown := objects
	if len(objects) > most {
		shown = slices.Clone(objects)
		slices.SortStableFunc(shown, func(a, b subscriber.ObjectStatus) int { return interest(b) - interest(a) })
		shown = shown[:most]
	}
	writer := newTable(table.Row{"kind", "name", "state", "copied", "lsn1", "lsn2", "lsn3", "note"})
	for _, o := range shown {
		copied := ""
		if o.Kind == subscriber.KindTable {
			copied = plural(o.RowsCopied, "row")
		}
		if o.State == subscriber.StateCopying && o.BytesTotal > 0 {
			copied += fmt.Sprintf(", %d%% of %s", 100*o.BytesCopied/o.BytesTotal, formatBytes(o.BytesTotal))
		}
		writer.AppendRow(table.Row{o.Kind, o.String(), o.State, copied, position(o.LSN1), position(o.LSN2), position(o.LSN3), note(o)})
	}
	if width > 0 && text.LongestLineLen(writer.Render()) > width {
		writer.SetColumnConfigs([]table.ColumnConfig{{Name: "lsn1", Hidden: true}, {Name: "lsn2", Hidden: true}, {Name: "lsn3", Hidden: true}})
	}
	fmt.Fprintf(out, "\n%s\n", writer.Render())
	if hidden := len(objects) - len(shown); hidden > 0 {
		fmt.Fprintf(out, " and %d more; `pgratchet status --all` lists them\n", hidden)
	}
}

// interest ranks what is under way above what is waiting, and both above what is simply ready.
func interest(o subscriber.ObjectStatus) int {
	switch {
	case o.State == subscriber.StateRegistered:
		return 2
	case o.State != subscriber.StateReady:
		return 3
	case note(o) != "":
		return 1
	}
	return 0
}

func note(o subscriber.ObjectStatus) string {
	switch {
	case o.Ahead:
		return "ahead on the target"
	case o.InsertsOnly:
		return "inserts only"
	}
	return ""
}

func position(lsn *subscriber.LSN) string {
	if lsn == nil {
		return "-"
	}
	return lsn.String()
}
