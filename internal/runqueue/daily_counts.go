package runqueue

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

func dayID(company core.CompanyID, date string) core.ID[heartbeat.Day] {
	return core.DeriveID[core.ID[heartbeat.Day]](company, date)
}

func (q *Queue) countEndedRun(tx *kernel.Tx, r heartbeat.Run) error {
	date := tx.Now.Format(time.DateOnly)
	d, _, err := kernel.Find(tx, q.store.Days(), dayID(tx.Company, date))
	d.Record, d.Date = kernel.RecordWithID(tx, dayID(tx.Company, date)), date
	d.Total++
	switch r.Status {
	case heartbeat.Succeeded:
		d.Succeeded++
		d.Recovered += min(r.Failures, 1)
	case heartbeat.Failed, heartbeat.TimedOut:
		d.Failed++
		d.FailedByCode = sliceutil.Counted(d.FailedByCode, "", r.ErrorCode)
	default:
		d.Other++
	}
	q.store.Days().Put(tx, d)
	return err
}

// RecentDays implements [heartbeat.Service.RecentDays].
func (q *Queue) RecentDays(ctx context.Context, company core.CompanyID) ([]heartbeat.Day, error) {
	if err := q.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	days, now := make([]heartbeat.Day, 14), q.k.Now()
	ids, index := make([]core.ID[heartbeat.Day], len(days)), map[string]int{}
	for i := range days {
		date := now.AddDate(0, 0, i+1-len(days)).Format(time.DateOnly)
		days[i].Date, ids[i], index[date] = date, dayID(company, date), i
	}
	stored, err := q.store.Days().GetMany(ctx, ids)
	for _, d := range stored {
		days[index[d.Date]] = d
	}
	return days, err
}
