-- The end of the time that monitoring saw of the run; 0 for all of it.
{{addColumns "measurements" "seen_until DateTime('UTC')"}}
