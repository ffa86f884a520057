-- A health probe inserts a row and deletes it in the same transaction.
CREATE TABLE paperclip_probes (id {id} PRIMARY KEY, payload TEXT NOT NULL);

-- only: pg
-- paperclip_lock_head locks a company's row, and returns it with the schema version. It returns no
-- row if the lock is still held after wait_ms, and the transaction stays usable. Unless idle_ms is
-- zero, it also bounds how long the transaction may be idle. Nodes of older releases call it to
-- learn of a newer schema, so its signature must not change.
CREATE FUNCTION paperclip_lock_head(company UUID, wait_ms INTEGER, idle_ms INTEGER)
RETURNS TABLE (seq BIGINT, stamp BIGINT, version INTEGER) LANGUAGE plpgsql
SET lock_timeout = 0 -- so that the caller's value is restored on return
AS $$
DECLARE
	setting TEXT := set_config('lock_timeout', wait_ms::text, true);
BEGIN
	IF idle_ms > 0 THEN
		setting := set_config('idle_in_transaction_session_timeout', idle_ms::text, true);
	END IF;
	BEGIN
		LOCK TABLE paperclip_heads IN ROW EXCLUSIVE MODE; -- a migration may hold it
	EXCEPTION WHEN lock_not_available THEN
		RETURN;
	END;
	-- A row lock taken inside an exception block costs a subtransaction id, so try without one first.
	SELECT h.seq, h.stamp INTO seq, stamp FROM paperclip_heads h WHERE h.company_id = company FOR UPDATE SKIP LOCKED;
	IF NOT FOUND THEN
		BEGIN
			LOOP
				SELECT h.seq, h.stamp INTO seq, stamp FROM paperclip_heads h WHERE h.company_id = company FOR UPDATE;
				EXIT WHEN FOUND;
				INSERT INTO paperclip_heads VALUES (company, 0, 0) ON CONFLICT DO NOTHING;
			END LOOP;
		EXCEPTION WHEN lock_not_available THEN
			RETURN;
		END;
	END IF;
	SELECT MAX(m.version) INTO version FROM paperclip_migrations m;
	RETURN NEXT;
END $$;
