ALTER TABLE paperclip_routines ADD COLUMN pending_firings BIGINT NOT NULL DEFAULT 0;
ALTER TABLE paperclip_firings ADD COLUMN data_status TEXT NOT NULL DEFAULT '';
ALTER TABLE paperclip_firings ADD COLUMN "deferred" TEXT;
CREATE INDEX paperclip_firings_by_data_status ON paperclip_firings (routine_id, data_status, id) WHERE data_status <> '';
CREATE INDEX paperclip_holds_by_active ON paperclip_holds (company_id) WHERE active AND mode = 'pause';
