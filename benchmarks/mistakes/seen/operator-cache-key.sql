-- Short statements that compare varchar columns with literals.
create table account (id int, name varchar(30), city varchar(30), state varchar(10));
insert into account values (1, 'ann', 'Oslo', 'open');
vacuum analyze account;
-- pgweigh: snapshot
-- pgweigh: step query
do $$ begin for i in 1..1000 loop
  execute $q$select id from account where name = 'ann' and city = 'Oslo' and state <> 'closed'$q$;
end loop; end $$;
-- pgweigh: end
