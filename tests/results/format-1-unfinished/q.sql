select count(*) from t where a < :n;
