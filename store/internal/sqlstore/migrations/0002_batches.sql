CREATE TABLE paperclip_batches (
	id {id} PRIMARY KEY, company_id {id}, created_at {time}, updated_at {time}, kind {key} NOT NULL,
	actor TEXT, payload TEXT
);
CREATE INDEX paperclip_batches_by_company ON paperclip_batches (company_id, id);
