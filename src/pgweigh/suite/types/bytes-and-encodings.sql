-- bytea, bit strings, checksums, uuid, and conversion between encodings.
create table short as
select id, b, b::text as hex, left(h, 32)::uuid as uid, h::uuid::text as uid_text,
       ('x' || left(h, 16))::bit(64) as bits, ('x' || h)::bit(128)::varbit as vbits
from (select id, md5(id::text) as h, sha256(id::text::bytea) as b
      from generate_series(1, 20000) id) g;
create table long (b bytea, hex text, base64 text, escaped text, bits varbit, ascii bytea,
                   latin bytea, russian bytea, japanese bytea);
alter table long alter hex set storage external, alter base64 set storage external,
  alter escaped set storage external, alter ascii set storage external,
  alter latin set storage external, alter russian set storage external,
  alter japanese set storage external;
insert into long
select b, encode(b, 'hex'), encode(b, 'base64'), encode(b, 'escape'),
       ('x' || encode(b, 'hex'))::varbit, repeat('plain ASCII text, ', 6000)::bytea,
       repeat('déjà vu, Größe ', 4000)::bytea, repeat('быстрый ответ 42 ', 2000)::bytea,
       repeat('日本語の文章 42 ', 2000)::bytea
from (select string_agg(b, '' order by id) as b from short where id <= 2000) s;
create table samples (encoding name, sample text);
insert into samples
select unnest(string_to_array(encodings, ' ')), repeat(sample || ' 42 ', 20)
from (values ('LATIN1 LATIN2 LATIN9 WIN1250 WIN1252', 'Größe'), ('EUC_KR UHC', '한국어'),
             ('KOI8R KOI8U WIN1251 WIN866 ISO_8859_5', 'ответ'), ('JOHAB', '中文'),
             ('EUC_JP SJIS EUC_JIS_2004 SHIFT_JIS_2004', '日本語の'),
             ('EUC_CN GBK GB18030 EUC_TW BIG5', '中文')) v (encodings, sample);
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step bytea input and output
select sum(octet_length(hex::bytea) + octet_length(b::text)) from short;
-- pgweigh: end

-- pgweigh: step hex of long values
select sum(octet_length(encode(b, 'hex')) + octet_length(decode(hex, 'hex')))
from long, generate_series(1, 40);
-- pgweigh: end

-- pgweigh: step base64 of long values
select sum(octet_length(encode(b, 'base64')) + octet_length(decode(base64, 'base64')))
from long, generate_series(1, 40);
-- pgweigh: end

-- pgweigh: step escape format of long values
begin;
set local bytea_output = escape;
select sum(octet_length(encode(b, 'escape')) + octet_length(decode(escaped, 'escape'))
         + octet_length(b::text::bytea))
from long, generate_series(1, 5);
rollback;
-- pgweigh: end

-- pgweigh: step bytea functions
select sum(num_nonnulls(b || b, substr(b, 3, 9), substr(b, 9), position('\x0102' in b),
  get_byte(b, 3), set_byte(b, 3, 7), get_bit(b, 9), set_bit(b, 9, 1), btrim(b, '\x00'),
  ltrim(b, '\x00'), rtrim(b, '\x00'), overlay(b placing '\xff' from 3), bit_count(b),
  overlay(b placing '\xff' from 3 for 2))), length(string_agg(b, ','))
from short;
-- pgweigh: end

-- pgweigh: step md5
select max(md5(hex)), max(md5(b)) from short where id <= 8000;
-- pgweigh: end

-- pgweigh: step sha2 of long values
select count(sha224(b)), count(sha256(b)), count(sha384(b)), count(sha512(b))
from long, generate_series(1, 40);
-- pgweigh: end

-- pgweigh: step crc of long values
select max(crc32(b)), max(crc32c(b)), count(reverse(b)) from long, generate_series(1, 40);
-- pgweigh: end

-- pgweigh: step count bits of long values
select sum(bit_count(b) + bit_count(bits)) from long, generate_series(1, 400);
-- pgweigh: end

-- pgweigh: step operators on long bit strings
select sum(length((bits & ~bits | bits << 3) # (bits >> 5) || bits))
from long, generate_series(1, 24);
-- pgweigh: end

-- pgweigh: step short bit strings
select sum(num_nonnulls(bits::text::bit(64), vbits::text::varbit(128), bits::int8, id::bit(32)::int,
  id::int8::bit(40), substring(vbits from 5 for 20), substring(bits from 9), get_bit(bits, 3),
  set_bit(bits, 3, 1), position(b'10110' in bits), overlay(bits placing b'11' from 4),
  overlay(bits placing b'11' from 4 for 3), octet_length(bits), vbits::varbit(20), bits::bit(9)))
from short where id <= 5000;
-- pgweigh: end

-- pgweigh: step uuid input and output
select count(uid_text::uuid), sum(octet_length(uid::text)) from short;
-- pgweigh: end

-- pgweigh: step generate uuids
select count(gen_random_uuid()) from generate_series(1, 15000);
-- pgweigh: end

-- pgweigh: step generate ordered uuids
select count(uuid_extract_timestamp(uuidv7())), max(uuid_extract_version(uuidv7('1 day')))
from generate_series(1, 8000);
-- pgweigh: end

-- pgweigh: step validate ASCII as UTF-8
select sum(octet_length(convert_from(ascii, 'UTF8'))) from long, generate_series(1, 800);
-- pgweigh: end

-- pgweigh: step validate multibyte UTF-8
select sum(octet_length(convert_from(latin, 'UTF8')) + octet_length(convert_from(japanese, 'UTF8')))
from long, generate_series(1, 150);
-- pgweigh: end

-- pgweigh: step convert to single bytes and back
select sum(octet_length(convert(convert(latin, 'UTF8', 'LATIN1'), 'LATIN1', 'UTF8'))
         + octet_length(convert(convert(russian, 'UTF8', 'WIN1251'), 'WIN1251', 'UTF8')))
from long, generate_series(1, 20);
-- pgweigh: end

-- pgweigh: step convert short strings in many encodings
select sum(length(convert_from(convert_to(sample, encoding), encoding))
         + length(convert_to(sample, encoding), encoding))
from samples, generate_series(1, 80);
-- pgweigh: end
