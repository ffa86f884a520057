package budget

import (
	"slices"
	"time"

	"github.com/paperclip/paperclip/budget/internal/catalog"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// RunCharges is what one run has been charged, and why. Its ID is the run's.
type RunCharges struct {
	core.Record[core.RunID]
	Subject
	// Live is true until the run ends.
	Live bool
	// Reserved is what the run was expected to use.
	Reserved Reservation
	Lines    []ModelCharge
}

// ModelCharge is a run's charge for one model name under one billing type.
type ModelCharge struct {
	// Metered comes from the adapter, and Reported from [Service.Report].
	Metered  Metered `json:"metered"`
	Reported Amounts `json:"reported,omitzero"`
	// Booked is what the ledger holds for Metered.
	Booked Amounts `json:"booked"`
}

// Total returns all that the run has been charged.
func (t RunCharges) Total() (total Amounts) {
	for _, l := range t.Lines {
		total = total.Add(l.Reported).Add(l.Booked)
	}
	return total
}

// earliestReportTime returns the lower bound of OccurredAt in a report for t's run. A report
// offsets metered usage, so an earlier one would move that usage out of its month's limit.
func (t RunCharges) earliestReportTime(now time.Time) time.Time {
	if t.Live {
		return startOfMonth(now)
	}
	return startOfMonth(t.CreatedAt)
}

// withLine returns t with the line of a model and billing type changed, which it adds if there is none.
func (t RunCharges) withLine(of Source, change func(*ModelCharge)) RunCharges {
	t.Lines = slices.Clone(t.Lines)
	i := slices.IndexFunc(t.Lines, func(l ModelCharge) bool {
		return l.Metered.Model == of.Model && l.Metered.Billing.Normalize() == of.Billing.Normalize()
	})
	if i < 0 {
		i, t.Lines = len(t.Lines), append(t.Lines, ModelCharge{Metered: Metered{Source: of}})
	}
	change(&t.Lines[i])
	return t
}

func (t RunCharges) withReported(c Cost) RunCharges {
	return t.withLine(c.Source, func(l *ModelCharge) { l.Reported = l.Reported.Add(c.Amounts) })
}

func (t RunCharges) withMetered(m Metered) RunCharges {
	return t.withLine(m.Source, func(l *ModelCharge) { l.Metered = m })
}

// computeDue returns what the ledger should hold for the Metered of each line: what exceeds the
// reports for the same model, under any spelling and billing type. Only a model with new metered
// usage since before is priced again, so that a new price does not change an ended run.
func (t RunCharges) computeDue(before RunCharges, pricer pricer) []Amounts {
	previous := make([]ModelCharge, len(t.Lines))
	copy(previous, before.Lines)
	keys := make([]string, len(t.Lines))
	repriced := map[string]bool{}
	for i, l := range t.Lines {
		keys[i] = catalog.FindModel(l.Metered.Provider, l.Metered.Model).Key
		previous[i].Metered.Source = l.Metered.Source
		repriced[keys[i]] = repriced[keys[i]] || l.Metered != previous[i].Metered || l.Booked != previous[i].Booked
	}
	due := make([]Amounts, len(t.Lines))
	offsets := map[Source]Amounts{} // by model key and billing type
	for i, l := range t.Lines {
		reported := l.Reported
		if repriced[keys[i]] {
			due[i] = pricer.priceUsage(l.Metered)
		} else {
			due[i], reported = l.Booked, reported.sub(previous[i].Reported)
		}
		group := Source{Model: keys[i], Billing: l.Metered.Billing.Normalize()}
		offsets[group] = offsets[group].Add(reported)
	}
	// A report offsets usage of its own billing type first, and then the model's other usage.
	for i, l := range t.Lines {
		group := Source{Model: keys[i], Billing: l.Metered.Billing.Normalize()}
		due[i], offsets[group] = applyOffset(due[i], offsets[group])
	}
	remaining := map[string]Amounts{}
	for group, offset := range offsets {
		remaining[group.Model] = remaining[group.Model].Add(offset)
	}
	for i, key := range keys {
		due[i], remaining[key] = applyOffset(due[i], remaining[key])
	}
	return due
}

// applyOffset returns what remains of metered and of reported once they have cancelled out.
func applyOffset(metered, reported Amounts) (Amounts, Amounts) {
	return excessOver(metered, reported), excessOver(reported, metered)
}

// excessOver returns the amounts by which metered exceeds reported.
func excessOver(metered, reported Amounts) Amounts {
	rest := Amounts{Tokens: metered.Sub(reported.Tokens).Clamp(), Spend: max(metered.Spend-reported.Spend, 0)}
	rest.Estimated = min(metered.Estimated, rest.Spend)
	if rest.Estimated > 0 {
		rest.Unpriced = metered.Unpriced
	}
	return rest
}

// outstandingReservation returns 1 and the unused part of the reservation for a live run, and
// zeros for an ended one.
func (t RunCharges) outstandingReservation() (live int, rest Reservation) {
	if !t.Live {
		return 0, rest
	}
	used := t.Total()
	return 1, Reservation{max(t.Reserved.Money-used.Spend, 0), max(t.Reserved.Tokens-used.Total(), 0)}
}

// updateReservations applies the change from before to charges to the accounts' live counts and reservations.
func (s *Service) updateReservations(tx *kernel.Tx, before, charges RunCharges) error {
	wasLive, was := before.outstandingReservation()
	live, now := charges.outstandingReservation()
	accounts, err := s.loadAccounts(tx, charges.Subject)
	for i, a := range accounts {
		a.Live, a.Reserved = a.Live+live-wasLive, Reservation{a.Reserved.Money + now.Money - was.Money, a.Reserved.Tokens + now.Tokens - was.Tokens}
		if used := charges.Total(); a.Scope == AgentScope && !charges.Live && used != (Amounts{}) {
			a.Recent = slices.DeleteFunc(a.Recent, func(r RunUsage) bool { return r.RunID == charges.ID })
			a.Recent = append(a.Recent[max(len(a.Recent)+1-recentRunCount, 0):], RunUsage{charges.ID, Reservation{used.Spend, used.Total()}})
		}
		s.store.Accounts().Put(tx, a)
		accounts[i] = a
		if live < wasLive && len(a.Line) > 0 {
			if err := tx.Emit(ReservationReleased{a.Line}); err != nil {
				return err
			}
		}
	}
	s.tracker.publish(tx, charges, accounts...)
	return err
}

// reconcileCharges appends lines to the ledger, with any further entries that make the ledger
// match charges, and saves charges.
func (s *Service) reconcileCharges(tx *kernel.Tx, before, charges RunCharges, lines ...Cost) (RunCharges, error) {
	pricer, err := s.loadPricer(tx)
	if err != nil {
		return charges, err
	}
	charges.Lines = slices.Clone(charges.Lines)
	for i, due := range charges.computeDue(before, pricer) {
		l := charges.Lines[i]
		if due == l.Booked {
			continue
		}
		charges.Lines[i].Booked = due
		change := Cost{Subject: charges.Subject, Source: l.Metered.Source, Amounts: due.sub(l.Booked), OccurredAt: tx.Now}
		if lines, err = s.appendChange(tx, lines, change, charges.CreatedAt); err != nil {
			return charges, err
		}
	}
	if err := s.appendLedgerEntries(tx, lines...); err != nil {
		return charges, err
	}
	if charges.Live == before.Live && slices.Equal(charges.Lines, before.Lines) {
		return charges, nil
	}
	s.store.Tabs().Put(tx, charges)
	return charges, s.updateReservations(tx, before, charges)
}

// appendChange adds a change in a run's charge to the lines that are about to be recorded. The
// present month gets back no more than the run has cost in it; the rest of a refund is dated when
// the run began.
func (s *Service) appendChange(tx *kernel.Tx, lines []Cost, change Cost, began time.Time) ([]Cost, error) {
	earlier := change
	earlier.Amounts, earlier.OccurredAt = Amounts{}, began
	if month := startOfMonth(tx.Now); began.Before(month) && change.Amounts != change.clampNonNegative() {
		booked, err := s.store.SumCosts(tx, Query{CompanyID: tx.Company, RunID: change.RunID, From: month}, Overall)
		if err != nil {
			return nil, err
		}
		left := change.Amounts
		for _, t := range booked {
			left = left.Add(t.Amounts)
		}
		for _, c := range lines {
			if !c.OccurredAt.Before(month) {
				left = left.Add(c.Amounts)
			}
		}
		earlier.Amounts = left.sub(left.clampNonNegative())
		change.Amounts = change.sub(earlier.Amounts)
	}
	for _, c := range []Cost{earlier, change} {
		if c.Amounts != (Amounts{}) {
			lines = append(lines, c.asNewEntry(tx))
		}
	}
	return lines, nil
}

// Reservations is the scheduler's interface for admitting and charging runs. It performs no authorization.
type Reservations struct{ s *Service }

// NewReservations returns the Reservations of a Service.
func NewReservations(s *Service) Reservations { return Reservations{s} }

// Open creates the [RunCharges] of an admitted run, and reserves reserve in its accounts.
func (t Reservations) Open(tx *kernel.Tx, of Subject, reserve Reservation) error {
	_, err := t.s.reconcileCharges(tx, RunCharges{}, RunCharges{Record: kernel.RecordWithID(tx, of.RunID), Subject: of, Live: true, Reserved: reserve})
	return err
}

// Charge updates a run's charges to totals, and returns their sum. It is idempotent. ended
// releases the run's reservation.
func (t Reservations) Charge(tx *kernel.Tx, run core.RunID, totals []Metered, ended bool) (Amounts, error) {
	before, err := t.s.store.Tabs().Get(tx, run)
	if err != nil {
		return Amounts{}, err
	}
	charges := before
	for _, m := range totals {
		charges = charges.withMetered(m)
	}
	charges.Live = charges.Live && !ended
	charges, err = t.s.reconcileCharges(tx, before, charges)
	return charges.Total(), err
}
