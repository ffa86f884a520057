-- Zero means that the lease's holder did not store its duration.
ALTER TABLE paperclip_leases ADD COLUMN duration BIGINT NOT NULL DEFAULT 0;
