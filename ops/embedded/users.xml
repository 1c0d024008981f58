<!-- Written anew at each start. -->
<clickhouse>
    <profiles>
        <default>
            <max_threads>%d</max_threads>
            <distributed_foreground_insert>1</distributed_foreground_insert>
            <!-- These rewrites hash a whole subquery for each expression, which can take longer than the query. -->
            <optimize_and_compare_chain>0</optimize_and_compare_chain>
            <optimize_syntax_fuse_functions>0</optimize_syntax_fuse_functions>
            <!-- Compiling stalls a query's third use for up to 0.3 s, and gains little. Compiled sorts do pay. -->
            <compile_expressions>0</compile_expressions>
            <compile_aggregate_expressions>0</compile_aggregate_expressions>
        </default>
        <reader>
            <readonly>2</readonly>
        </reader>
        <startup>
            <max_sessions_for_user>1</max_sessions_for_user>
        </startup>
    </profiles>
    <users>
        <!-- The start-up query logs in as this user, with no password, and holds its only session until the process ends. -->
        <default>
            <no_password/>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>startup</profile>
            <grants>
                <query>GRANT SYSTEM LISTEN ON *.*</query>
            </grants>
        </default>
        <sluice>
            <password_sha256_hex>%x</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile>
        </sluice>
        <reader>
            <password_sha256_hex>%x</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>reader</profile>
            <grants>
                <query>GRANT SELECT, SHOW, dictGet ON *.*</query>
            </grants>
        </reader>
    </users>
</clickhouse>
