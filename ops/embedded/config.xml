<!-- Written anew at each start. Put your own settings in config.d/*.xml. -->
<clickhouse>
    <listen_host>%s</listen_host>
    <tcp_port>%d</tcp_port>
    <http_port>%d</http_port>
    <!-- Users written in this file would be ignored, which would let anyone in. -->
    <users_config>users.xml</users_config>
    <timezone>UTC</timezone>

    <!-- Only queries, which need a login. The default handlers serve /ping, /play and others to anyone. -->
    <http_handlers>
        <rule>
            <methods>GET,POST</methods>
            <handler>
                <type>dynamic_query_handler</type>
            </handler>
        </rule>
    </http_handlers>

    <!-- The lower of the two holds. Sorts and groupings spill to disk before it; past it a query fails. -->
    <max_server_memory_usage>8589934592</max_server_memory_usage>
    <max_server_memory_usage_to_ram_ratio>0.5</max_server_memory_usage_to_ram_ratio>
    <mark_cache_size>268435456</mark_cache_size>

    <!-- A deletion is a task for each part. By default, every four tasks are followed by a pause of up to 1 s. -->
    <background_merges_mutations_concurrency_ratio>16</background_merges_mutations_concurrency_ratio>
    <background_processing_pool_task_sleep_seconds_when_no_work_random_part>0.02</background_processing_pool_task_sleep_seconds_when_no_work_random_part>
    <background_distributed_schedule_pool_size>2</background_distributed_schedule_pool_size>
    <database_atomic_delay_before_drop_table_sec>0</database_atomic_delay_before_drop_table_sec>

    <merge_tree>
        <fsync_after_insert>1</fsync_after_insert>
        <fsync_part_directory>1</fsync_part_directory>
        <min_rows_to_fsync_after_merge>1</min_rows_to_fsync_after_merge>
        <!-- A table starts without its broken parts, so that sluice can find them and fill it again. -->
        <max_suspicious_broken_parts>1000000</max_suspicious_broken_parts>
        <max_suspicious_broken_parts_bytes>1125899906842624</max_suspicious_broken_parts_bytes>
        <!-- Otherwise old parts are not removed in the engine's first second, and it often lives less. -->
        <merge_tree_clear_old_parts_interval_seconds>0</merge_tree_clear_old_parts_interval_seconds>
    </merge_tree>
</clickhouse>
