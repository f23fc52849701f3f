"""Undo's part of `turnout database setup`."""

WANTED_ROW = "turnout.row"  # a setting: the text of the row that an undo is writing
# A BEFORE trigger that stamps `updated_at`, or hashes a password, would alter the row that an undo writes. So a trigger
# of ours comes after it, as triggers fire in the order of their names, and gives the row its values again.
SETUP = f"""\
-- Where a table's own triggers alter a row before it is written, an undo gets the last word. No other writer does.
create or replace function turnout_restore() returns trigger language plpgsql set search_path = pg_catalog as $$
begin
    if pg_trigger_depth() = 1 and (select has_function_privilege(session_user, tgfoid, 'execute')
            from pg_trigger where tgrelid = tg_relid and tgname = tg_name) then
        new := record_in(current_setting('{WANTED_ROW}')::cstring, pg_typeof(new), -1);
    end if;
    return new;
end $$;
revoke execute on function turnout_restore() from public;
grant execute on function turnout_restore() to {{role}};

do $setup$
declare
    one record;
begin
    for one in
        select distinct c.oid::regclass as name, event
        from pg_class c join pg_trigger own on tgrelid = c.oid
            join (values ('insert', 4), ('update', 16)) as events(event, flag) on tgtype & flag > 0
        where relkind = 'r' and tgtype & 3 = 3  -- for each row, and before
            and exists (select from pg_trigger where tgrelid = c.oid and tgname = 'turnout_capture')
            and not exists (select from pg_trigger where tgrelid = c.oid and tgname = '~turnout_restore_' || event)
            and has_table_privilege(c.oid, 'trigger')
    loop
        execute format($trigger$
            create trigger %I before %s on %s for each row
            when (current_setting('{WANTED_ROW}', true) <> '') execute function turnout_restore()
        $trigger$, '~turnout_restore_' || one.event, one.event, one.name);
    end loop;
end $setup$;"""
