-- One row for each master key that the database has had. The highest number is current.
CREATE TABLE paperclip_keyrings (
	id {id} PRIMARY KEY, company_id {id}, created_at {time}, updated_at {time}, number BIGINT NOT NULL,
	fingerprint TEXT NOT NULL, wrapped_keys TEXT NOT NULL, reencryption_pending {bool} NOT NULL
);
