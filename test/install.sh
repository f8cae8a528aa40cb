#!/bin/bash
# Installs the release build, moves it, and uses it as a user would.
set -euo pipefail

checkout=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d /var/tmp/shale-install-XXXXXX)
trap 'rm -rf "$work"' EXIT
fail() {
  echo "install test: $1" >&2
  exit 1
}

cmake --install "$checkout/build/release" --prefix "$work/first" >/dev/null
mv "$work/first" "$work/shale"
cd "$work"
mkdir nvm

dynamic=$(readelf -d shale/lib/librocksdb.so.9 shale/bin/*)
[[ $dynamic != *"$checkout"* ]] || fail "the install refers to the checkout"
for wanted in '[librocksdb.so.9]' '(RUNPATH)' libsnappy liblz4 libzstd libz.so libbz2 liburing; do
  [[ $dynamic == *"$wanted"* ]] || fail "no $wanted"
done
diff -r shale/include/rocksdb "$checkout/build/upstream/stock/include/rocksdb" ||
  fail "the headers differ from stock's"

SHALE_OPTIONS="l0_size=8M; nvm_dir=$work/nvm; nvm_allow_volatile=true" \
  shale/bin/db_bench --db=db --benchmarks=fillrandom --num=20000 --value_size=1000 \
  --write_buffer_size=1000000 >bench.log 2>&1 || fail "$(cat bench.log)"
grep -q ' column_compactions=' db/LOG || fail "no column was compacted"
[[ $(uname -m) != x86_64 ]] || grep -q 'Fast CRC32 supported: Supported' db/LOG ||
  fail "no hardware CRC"
[[ $(shale/bin/sst_dump --file=db --command=verify) == *"The file is ok"* ]] ||
  fail "sst_dump cannot verify the DB"
shale/bin/ldb --db=db put greeting hello >/dev/null

cat >program.cc <<'PROGRAM'
#include <rocksdb/db.h>
#include <shale/env.h>

#include <iostream>

int main() {
  const auto env = rocksdb::shale::NewEnv("l0_size=16M");
  rocksdb::Options options;
  options.env = env.get();
  rocksdb::DB* db = nullptr;
  std::string value;
  std::string stats;
  const bool ok = rocksdb::DB::Open(options, "db", &db).ok() &&
                  db->Get({}, "greeting", &value).ok() &&
                  db->GetProperty("shale.stats", &stats);
  std::cout << value << "\n" << stats;
  delete db;
  return ok ? 0 : 1;
}
PROGRAM
g++ -std=c++17 program.cc -Ishale/include -Lshale/lib -lrocksdb -o program
[[ $(LD_LIBRARY_PATH=shale/lib ./program) == hello*"l0_size: 16777216"* ]] ||
  fail "a program built against the install does not work"
echo "install test: passed"
